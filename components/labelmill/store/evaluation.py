"""What the evaluate step stores."""

import math
from typing import Literal

import numpy as np
from pydantic import BaseModel

from labelmill.metrics.auc import standard_error
from labelmill.store.day import Tally
from labelmill.store.matching import ClassChange
from labelmill.store.slots import Slot
from labelmill_serving.repository.history import Metric

NEEDS_REVIEW = "needs_review"
CLASSES_CHANGED = "classes_changed"
NEW_COLUMN = "new_column"
MISSES_TARGET = "misses_target"
MIN_GOLD = 10  # in a class, for gold to judge it
MIN_VOTED = 5  # the rows that the plain vote must give one of many classes, for the votes to judge it


class Comparison(BaseModel):
    """The candidate against one version, on one set of labels."""

    on: str  # the labels, in words
    version: str
    rows: int
    positives: int  # the rows of the second class
    ours: float
    theirs: float
    low: float  # the interval of ours less theirs
    high: float

    @property
    def lead(self) -> float:
        return self.ours - self.theirs


class Change(BaseModel):
    """Something that is not as it was when a version was trained."""

    kind: Literal["new", "retired", "edited", "shifted", "excluded"]
    subject: str  # a source, or an excluded day


class VoteEvidence(BaseModel):
    """What the votes say of the candidate. A change of the rules moves today's votes, and cannot move the `fixed`."""

    today: Comparison | None
    fixed: list[Comparison]
    changes: list[Change]  # since the baseline version
    deployed_predates_change: bool  # some of them, which are not slight, came after the deployed version
    correlation: float | None  # of the candidate's ranking with the deployed model's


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
    votes: VoteEvidence | None = None  # where there is a deployed model, and recent gold does not settle it alone
    gone_columns: list[str] = []  # the deployed model needs them, and the day has none
    gold: Tally = Tally()  # the labels that neither model trained on
    gold_trained_on: int = 0  # the gate's other labels, which came after the deployed model had trained on their rows
    classes: list[str] = []  # `data.classes` on the day
    class_change: ClassChange | None = None  # since the deployed version
    # With more than two classes:
    labels: Tally = Tally()  # of the `rows`
    judged: list[int] | None = None  # the classes that each AUC is the mean over
    unjudged: list[str] = []  # both models know them, and they have too few labels
    votes_on_unjudged: VoteEvidence | None = None  # where gold leaves classes unjudged, the votes on those alone

    @property
    def has_many_classes(self) -> bool:
        return len(self.classes) > 2

    def is_at_chance(self, min_auc: float) -> bool:
        """Whether the candidate's AUC is under `min_auc`, or within two standard errors of a half."""
        ours = self.auc["student"]
        if ours is None:
            return False
        counts = self.labels.counts()[self.judged] if self.judged else [self.positives]
        errors = [standard_error(np.arange(self.rows) < count) for count in counts]
        return ours < max(min_auc, 0.5 + 2 * math.hypot(*errors) / len(errors))


EVALUATE = Slot("evaluate", Evaluation, "evaluate")
