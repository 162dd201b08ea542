"""What steps leave each other: typed records, days, the window, and pruning."""
