"""The SDM estimator (Sun et al., ICML 2024). Its preset does the fitting."""

from typing import Any, Self

import numpy as np
from keras import ops

from labelmill_models.dataset import Dataset, check_unvoted
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import check_steps, check_votes
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Hooks
from labelmill_models.sdm import presets
from labelmill_models.sdm.cognition import EPSILON, reliability
from labelmill_models.sdm.preset import Preset, Run, Teacher


class SDM(Estimator):
    """A tower for each source, on a shared trunk. The towers teach each other where a vote is unreliable.

    Args:
        preset: "default", the recipe for rules, or "paper", the published algorithm. For an ablation, pass the
            `Recipe` or `Paper` that the name stands for, with other settings.
        unvoted: What a row with no votes means: "ignore" or "negative".
        seed: Fixes the first weights, the order of the rows and dropout.
        steps: About how many steps to train the towers for, in whole passes. None is the preset's own budget.

    Attributes:
        source_quality_: (sources,). Each source's weight. The weights sum to 1.
        calibrated_: Whether gold made the scores probabilities.
        vote_weights_: (classes, sources). What a vote for each class counts for. A typical one is 1.
        tower_: (sources,). Each source's tower. Under the default recipe with `unvoted="negative"`, this and
            `vote_weights_` end with one more source, which votes 0 on the rows that have no votes.
        family_: (sources,). A number that near-copies share.
        lean_: (2, sources). Each source's agreement with the other sources and the features, which is negative
            for a backwards one, and its standard error. The paper preset leaves these at 0 and 1.
        small_loss_: (rows, towers). M of Eq. 7.
        tower_quality_: (towers,). q of Eq. 10.
        balance_: From 0 to 1, how far training weighted the classes alike, and not as they were voted for.
        ridge_: (2,). The default recipe's penalties for dense features and for a bag.

    Example:
        >>> teacher = SDM().fit(X, votes)  # doctest: +SKIP
        >>> best_source = teacher.source_quality_.argmax()  # doctest: +SKIP
    """

    def __init__(
        self, preset: str | Preset = "default", unvoted: str = "ignore", seed: int = 0, steps: int | None = None
    ) -> None:
        self.preset = preset
        self.unvoted = unvoted
        self.seed = seed
        self.steps = steps

    def _fit(self, data: Dataset, hooks: Hooks) -> Ensemble:
        preset = presets.check_preset(self.preset)
        run = Run(seed=self.seed, steps=check_steps(self.steps), hooks=hooks)
        check_unvoted(data, self.unvoted)
        fit = preset.fit_teacher(data, self.unvoted, run)
        self.source_quality_ = fit.source_quality
        self.calibrated_ = fit.calibrated
        self.vote_weights_ = fit.vote_weights
        self.tower_ = fit.tower
        self.family_ = fit.family
        self.lean_ = fit.agreement
        self.small_loss_ = fit.small_loss
        self.tower_quality_ = fit.tower_quality
        self.balance_ = fit.balance
        if fit.ridge is not None:
            self.ridge_ = fit.ridge
        return fit.model

    def vote_reliability(self, votes: Any) -> np.ndarray:
        """Eq. 10's W for each vote: a row sums to 1, and an abstain gets 0.

        Args:
            votes: (rows, sources). The votes that `fit` was given. The result has this shape.

        Example:
            >>> most_reliable_source = teacher.vote_reliability(votes).argmax(axis=1)  # doctest: +SKIP
        """
        votes = np.asarray(votes)
        self._check_training_shape(votes.shape)
        votes = check_votes(votes, len(votes), len(self.classes_))
        sources = np.arange(votes.shape[1])
        vote_weights = np.where(votes >= 0, self.vote_weights_[votes.clip(0), sources], 0)
        weights = self.small_loss_[:, self.tower_[sources]].astype(np.float32) + EPSILON
        weights *= vote_weights
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)  # Eq. 10

    def tower_weights(self) -> np.ndarray:
        """Eq. 10's W for each training row and tower, of shape (rows, towers). A row sums to 1.

        Example:
            >>> weights_of_the_first_sources_tower = teacher.tower_weights()[:, teacher.tower_[0]]  # doctest: +SKIP
        """
        return ops.convert_to_numpy(reliability(self.small_loss_, self.tower_quality_))

    def _distil(self, data: Dataset, run: Run) -> Ensemble:
        """A student's model, fitted in this teacher's preset on the rows that the teacher was fitted on."""
        self._check_features(data.sample.features)
        self._check_training_shape((len(data), data.sources))
        if data.vote_counts[len(self.classes_) :].any():
            raise ValueError(f"votes must hold -1 or a class from 0 to {len(self.classes_) - 1}, as the SDM's did.")
        teacher = Teacher(
            model=self.model_,
            small_loss=self.small_loss_,
            tower_quality=self.tower_quality_,
            vote_weights=self.vote_weights_,
            tower=self.tower_,
            unvoted=self.unvoted,
            balance=getattr(self, "balance_", 0.0),  # release 0.1.0 saved none
        )
        return presets.check_preset(self.preset).fit_student(data, teacher, run)

    def _check_training_shape(self, shape: tuple[int, ...]) -> None:
        if not hasattr(self, "model_"):
            raise ValueError("this SDM is not fitted yet. Call fit(X, votes) first.")
        expected = (len(self.small_loss_), len(self.source_quality_))
        if shape != expected:
            raise ValueError(f"votes must be those that the SDM was fitted on, of shape {expected}; got {shape}.")

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"preset": presets.to_json(self.preset)}

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        return super()._from_settings(settings | {"preset": presets.from_json(settings["preset"])})
