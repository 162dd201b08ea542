"""The validate step: whether a day is fit to train on, and which window it closes."""

from labelmill.validate.step import accept, validate
from labelmill.validate.verdict import VALIDATE, Finding, Verdict, open_window, passed_verdict

__all__ = ["VALIDATE", "Finding", "Verdict", "accept", "open_window", "passed_verdict", "validate"]
