"""Selective distillation (Sun et al., ICML 2024, Section 3.3): one small tower that learns from an SDM."""

from typing import Any

from sklearn.base import clone

from labelmill_models.dataset import Dataset
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import check_steps
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Hooks
from labelmill_models.sdm.preset import Run
from labelmill_models.sdm.teacher import SDM


class Student(Estimator):
    """A single tower, taught by the votes and the towers that are most reliable on each row.

    Args:
        teacher: An SDM fitted on the same rows, whose preset the student follows. If it is not yet fitted, `fit`
            trains a copy first. None stands for `SDM(seed=seed, steps=steps)`. `save` leaves it out.
        seed: Fixes the first weights, the order of the rows and the paper preset's selection.
        steps: About how many training steps to take, in whole passes. None is the preset's own budget.

    Attributes:
        source_quality_: (sources,). The teacher's weight for each source. The weights sum to 1.
        calibrated_: Whether gold made the scores probabilities.

    Example:
        >>> teacher = SDM().fit(X, votes)  # doctest: +SKIP
        >>> scores = Student(teacher).fit(X, votes).predict_proba(X_new)[:, 1]  # doctest: +SKIP
    """

    def __init__(self, teacher: SDM | None = None, seed: int = 0, steps: int | None = None) -> None:
        self.teacher = teacher
        self.seed = seed
        self.steps = steps

    def _fit(self, data: Dataset, hooks: Hooks) -> Ensemble:
        run = Run(seed=self.seed, steps=check_steps(self.steps), hooks=hooks)
        teacher = SDM(seed=self.seed, steps=self.steps) if self.teacher is None else self.teacher
        if not hasattr(teacher, "model_"):
            # The checkpoint holds one fit, which is the student's.
            teacher = clone(teacher).fit_dataset(data, progress=hooks.progress, strategy=hooks.strategy)
        model = teacher._distil(data, run)
        self.classes_ = teacher.classes_
        self.source_quality_ = teacher.source_quality_
        self.calibrated_ = teacher.calibrated_
        return model

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in super()._settings().items() if name != "teacher"}
