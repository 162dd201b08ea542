"""The evaluate and promote steps."""

from labelmill.gate.evaluation import EVALUATE, Evaluation, evaluate
from labelmill.gate.promotion import promote

__all__ = ["EVALUATE", "Evaluation", "evaluate", "promote"]
