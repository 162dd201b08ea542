"""`labelmill.gate`, as release 0.1.0 exported it."""

from labelmill.steps.gate.evaluation import evaluate
from labelmill.steps.gate.promotion import promote
from labelmill.store.evaluation import EVALUATE, Evaluation

__all__ = ["EVALUATE", "Evaluation", "evaluate", "promote"]
