"""The validate step: whether a day is fit to train on, and which window it closes."""
