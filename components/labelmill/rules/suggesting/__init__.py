"""Proposes new rules from the votes and the tuning gold. Only `results` imports without scikit-learn."""
