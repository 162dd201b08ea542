"""Figures computed from arrays of labels, votes and scores."""
