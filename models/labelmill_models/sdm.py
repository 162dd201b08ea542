"""Self-cognitive Denoising for Multiple noisy label sources (Sun et al., ICML 2024)."""

from typing import Any

import numpy as np

from labelmill_models import paper, recipe
from labelmill_models.ballot import Ballot
from labelmill_models.calibration import platt
from labelmill_models.cognition import Cognition, Settings, reliability
from labelmill_models.ensemble import Ensemble
from labelmill_models.estimator import Estimator
from labelmill_models.gold import TO_CALIBRATE, TO_CORRECT, correct, rarer_class
from labelmill_models.inputs import Features, apply_unvoted, check_votes
from labelmill_models.loop import Hooks, Loop
from labelmill_models.network import predict
from labelmill_models.stopping import BestRound
from labelmill_models.towers import sdm_loss, train_towers
from labelmill_models.trust import assess, spread

MAX_TOWERS = 8
COGNITION = Settings(epochs=10, smoothing=0.7, temperature=None)
ALPHA = 1.0
SPREAD_ROWS = 20_000


class SDM(Estimator):
    """A tower for each source, on a shared trunk. The towers teach each other where a vote is unreliable.

    `preset` is "default", the recipe for rules, or "paper", the published algorithm. `unvoted` is what a
    row with no votes means: "ignore" or "negative".

    After `fit`, `source_quality_` has each source's weight, and the weights sum to 1. `calibrated_` says
    whether gold made the scores probabilities.
    """

    def __init__(self, preset: str = "default", unvoted: str = "ignore", seed: int = 0) -> None:
        self.preset = preset
        self.unvoted = unvoted
        self.seed = seed

    def _fit(self, features: Features, votes: np.ndarray, gold: np.ndarray, hooks: Hooks) -> Ensemble:
        if self.preset not in ("default", "paper"):
            raise ValueError(f"preset must be 'default' or 'paper', got {self.preset!r}.")
        cast = apply_unvoted(votes, self.unvoted)
        self.calibrated_ = self.preset == "default" and rarer_class(gold) >= TO_CALIBRATE
        if self.preset == "paper":
            return self._fit_paper(features, votes, hooks)

        trust = assess(features, votes, gold)
        implied = cast.shape[1] - votes.shape[1]  # the source that stands for rows with no votes
        self.source_quality_, self.ridge_ = trust.quality, np.array(trust.ridge)
        self.family_, self.lean_ = trust.family, trust.lean
        self.vote_weights_ = np.pad(trust.weights, ((0, 0), (0, implied)), constant_values=1)
        load = (cast >= 0).sum(axis=0) * np.append(trust.quality, [trust.quality.max()] * implied)
        self.tower_ = spread(np.append(trust.family, np.full(implied, trust.family.max() + 1)), load, MAX_TOWERS)

        ballot = Ballot.count(cast, self.vote_weights_, self.tower_)
        voted, quality = ballot.confidence > 0, ballot.confidence @ ballot.say / ballot.confidence.sum()
        network = recipe.start_network(features, ballot.base_rate, self.seed, towers=len(quality))
        penalties = recipe.penalties(network, features, trust.ridge, ballot.base_rate, voted.mean())
        loop = Loop(network, features, sdm_loss, recipe.budget(features), self.seed, hooks, penalties)
        cognition = Cognition(ballot.labels, voted, quality, COGNITION)
        best = BestRound(network, quality, features, gold, cognition.memory) if self.calibrated_ else None
        label_trust = (ballot.say + quality) / 2 * ballot.confidence[:, None]
        train_towers(loop, cognition, ballot.labels, label_trust, ALPHA * voted.mean() / len(quality), best)
        self._keep(cognition)

        # Strong penalties leave the logits bunched together: spread them to fit the consensus.
        rows = slice(None, None, 1 + len(features) // SPREAD_ROWS)
        logits = predict(network, features[rows])[:, :, 0] @ quality
        slope, offset = platt(logits, ballot.consensus[rows], ballot.confidence[rows])
        model = Ensemble.of([network], slope * quality, offset)
        return correct(model, features, gold, self.seed) if rarer_class(gold) >= TO_CORRECT else model

    def _fit_paper(self, features: Features, votes: np.ndarray, hooks: Hooks) -> Ensemble:
        network, cognition = paper.fit_towers(features, paper.labels_of(votes), self.seed, hooks)
        self._keep(cognition)
        self.source_quality_ = self.tower_quality_.astype(np.float64) / self.tower_quality_.sum(dtype=np.float64)
        self.vote_weights_, self.tower_ = (
            np.tile(self.source_quality_ * votes.shape[1], (2, 1)),
            np.arange(votes.shape[1]),
        )
        self.family_, self.lean_ = self.tower_, np.tile([[0.0], [1.0]], votes.shape[1])
        return Ensemble([network])

    def _keep(self, cognition: Cognition) -> None:
        self.small_loss_ = cognition.memory["small"].astype(np.float16)
        self.tower_quality_ = cognition.memory["quality"]

    def vote_reliability(self, votes: Any) -> np.ndarray:
        """W for each of the votes that `fit` was given: a row sums to 1, and an abstain gets 0."""
        votes = self._training_votes(votes)
        sources = np.arange(votes.shape[1])
        weights = self.small_loss_[:, self.tower_[sources]].astype(np.float32) + 1e-6
        weights *= np.where(votes >= 0, self.vote_weights_[votes.clip(0), sources], 0)
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)

    def tower_weights(self) -> np.ndarray:
        """W of Eq. 10, for each training row and tower."""
        return reliability(self.small_loss_.astype(np.float32), self.tower_quality_)

    def _training_votes(self, votes: Any) -> np.ndarray:
        if not hasattr(self, "model_"):
            raise ValueError("this SDM is not fitted yet. Call fit(X, votes) first.")
        votes, expected = np.asarray(votes), (len(self.small_loss_), len(self.source_quality_))
        if votes.shape != expected:
            raise ValueError(f"votes must be those that the SDM was fitted on, of shape {expected}; got {votes.shape}.")
        return check_votes(votes, len(votes))
