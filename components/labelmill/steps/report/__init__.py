"""The report step: one self-contained page for each day, and its tables as CSV."""
