"""The flights example: real data, model-written rules."""
