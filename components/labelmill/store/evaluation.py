"""What the evaluate step stores."""

from pydantic import BaseModel

from labelmill.store.slots import Slot
from labelmill_serving.repository.history import Metric

MIN_GOLD = 10  # in each class, for the metric to be gold_auc


class Evaluation(BaseModel):
    """The day's models and the deployed one, measured on the same rows."""

    candidate: str  # the export's fingerprint
    deployed_version: str | None  # what it was compared with
    metric: Metric
    rows: int
    positives: int
    auc: dict[str, float | None]
    difference: tuple[float, float] | None  # the interval of the student's AUC less the deployed model's
    failures: dict[str, str]  # baselines that have no AUC, and why
    window: str | None = None  # the verdict's `data_key`; release 0.1.0 did not record it


EVALUATE = Slot("evaluate", Evaluation, "evaluate")
