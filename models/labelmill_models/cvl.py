"""Coupled-View deep classifier Learning (Li et al., AAAI 2020), for any number of classes."""

from typing import Any

import keras
import numpy as np
from keras import ops

from labelmill_models import label_view
from labelmill_models.ensemble import Ensemble
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import Features, apply_unvoted, check_votes
from labelmill_models.loop import Batch, Budget, Hooks, Loop
from labelmill_models.network import BAG_GAIN, Network, Shape
from labelmill_models.probe import SCALING_ROWS

ROUNDS, PRETRAINING, RAMP = 12, 0.25, 0.75
MIN_GOLD = 20
MIN_SHARE = 0.1


class CVL(Estimator):
    """Two co-teaching networks and a Naive Bayes model of the votes, each trained on the other's labels.

    A view keeps the share 1 - beta * error of the other's labels, with `beta_data` for the networks and
    `beta_labels` for Naive Bayes. The error is measured on gold if there is some, which is never trained
    on, and is otherwise half the views' disagreement. `rho` is the outlier limit in the first and last round.

    After `fit`, `confusions_` has each source's confusion matrix, and `source_quality_` its weight.
    """

    _classes = None

    def __init__(
        self,
        steps: int = 500,
        hidden: int = 64,
        penalty: float = 1e-3,
        beta_data: float = 1.2,
        beta_labels: float = 1.1,
        rho: tuple[float, float] = (2.0, 2.0),
        unvoted: str = "ignore",
        seed: int = 0,
    ) -> None:
        self.steps = steps
        self.hidden = hidden
        self.penalty = penalty
        self.beta_data = beta_data
        self.beta_labels = beta_labels
        self.rho = rho
        self.unvoted = unvoted
        self.seed = seed

    def _fit(self, features: Features, votes: np.ndarray, gold: np.ndarray, hooks: Hooks) -> Ensemble:
        sources, votes, classes = votes.shape[1], apply_unvoted(votes, self.unvoted), len(self.classes_)
        rows = np.flatnonzero(votes.max(axis=1) >= 0)
        votes, gold, sample = votes[rows], gold[rows], features[rows[:: max(1, len(rows) // SCALING_ROWS)]]
        start = label_view.majority(votes, classes, np.random.default_rng(self.seed))
        views = {"predicted": start, "aggregated": start, "confusions": label_view.confusions(votes, start, classes)}
        views["keep"] = np.array(1.0)

        shapes = [
            Shape(
                *features.widths,
                trunk=self.hidden,
                hidden=0,
                outputs=classes,
                embedding=max(4, classes),
                dropout=0.5,
                seed=seed,
            )
            for seed in (2 * self.seed, 2 * self.seed + 1)
        ]
        pair = _Pair([Network.around(sample, shape) for shape in shapes])
        penalties = {id(variable): self.penalty for variable in pair.trainable_variables if variable.name != "bias"}
        if features.widths[1]:
            penalties |= {id(network.embedding): BAG_GAIN**2 / len(rows) / 10 for network in pair.networks}
        steps = self.steps // 2 if features.widths[1] else self.steps
        budget = Budget.of_steps(len(rows), steps, 3e-3, ROUNDS, min_passes=4)
        loop = Loop(pair, features, co_teaching_loss, budget, self.seed, hooks, penalties, rows=rows)
        for number in loop.rounds(views):
            rho = float(np.interp(number, [1, max(budget.rounds, 2)], self.rho)) if number > 1 else np.inf
            arrays = {"labels": views["aggregated"].astype(np.int32)}
            logits = loop.train(number, arrays, keep=float(views["keep"]), rho=rho)
            first, second = logits.argmax(axis=2).T
            views["predicted"] = np.where(first == second, first, views["predicted"])  # Eq. 7
            if PRETRAINING * budget.rounds <= number < budget.rounds:
                share = self._share(self.beta_labels, views["predicted"], views, gold)
                views["confusions"] = label_view.refit(votes, views["confusions"], views["predicted"], share)
                views["aggregated"] = label_view.log_posterior(votes, views["confusions"]).argmax(axis=1)  # Eq. 5
            dropped = 1 - self._share(self.beta_data, views["aggregated"], views, gold)
            views["keep"] = np.array(1 - dropped * min(1, number / (RAMP * budget.rounds)))  # as co-teaching eases in

        self.confusions_ = views["confusions"]
        self.source_quality_ = _quality(self.confusions_[:sources], votes[:, :sources].max(axis=0) >= 0)
        return Ensemble(list(pair.networks))

    def vote_reliability(self, votes: Any) -> np.ndarray:
        """For each vote, the label view's probability that it is right. An abstain gets 0."""
        votes = check_votes(votes, len(votes), len(self.classes_))
        if votes.shape[1] != len(self.source_quality_):
            raise ValueError(f"votes must have {len(self.source_quality_)} sources, got {votes.shape[1]}.")
        posterior = np.exp(label_view.log_posterior(votes, self.confusions_[: votes.shape[1]]))
        return np.take_along_axis(posterior, votes.clip(0), axis=1) * (votes >= 0)

    @staticmethod
    def _share(beta: float, labels: np.ndarray, views: dict[str, np.ndarray], gold: np.ndarray) -> float:
        known = gold >= 0
        if known.sum() >= MIN_GOLD:
            error = (labels != gold)[known].mean()
        else:
            error = (views["predicted"] != views["aggregated"]).mean() / 2
        return max(1 - beta * float(error), MIN_SHARE)


class _Pair(keras.Model):
    def __init__(self, networks: list[Network]) -> None:
        super().__init__()
        self.networks = networks
        self.built = True

    def call(self, inputs: Batch, training: bool = False) -> Any:
        return ops.concatenate([network(inputs, training=training) for network in self.networks], axis=1)


def co_teaching_loss(logits: Any, batch: Batch) -> Any:
    """Eq. 6. `logits` has the shape (rows, 2, classes), and each network learns from the other's choice."""
    labels = ops.one_hot(batch["labels"], logits.shape[2])
    losses = -ops.sum(ops.log_softmax(logits) * labels[:, None, :], axis=2)
    chosen = choose(ops.stop_gradient(losses), batch["keep"], batch["rho"])
    counts = ops.matmul(ops.transpose(labels), chosen)
    inverse = ops.where(counts > 0, 1 / ops.maximum(counts, 1), 0.0)  # a class that is absent gets no weight
    weights = chosen * ops.matmul(labels, inverse)
    weights /= ops.maximum(ops.sum(weights, axis=0), 1e-12)
    return ops.sum(ops.flip(weights, axis=1) * losses)


def choose(losses: Any, keep: Any, rho: Any) -> Any:
    """1 for each network's smallest losses, less those more than `rho` deviations from their mean."""
    rank = ops.sum(ops.cast(losses[None, :, :] < losses[:, None, :], "float32"), axis=1)
    small = ops.cast(rank < keep * losses.shape[0], "float32")
    mean = ops.sum(small * losses, axis=0) / ops.sum(small, axis=0)
    deviation = ops.sqrt(ops.sum(small * (losses - mean) ** 2, axis=0) / ops.sum(small, axis=0))
    return small * ops.cast(ops.abs(losses - mean) < rho * (deviation + 1e-6), "float32")


def _quality(matrices: np.ndarray, active: np.ndarray) -> np.ndarray:
    """How much likelier a vote is when it is right than on average, as a share of all the sources'."""
    gap = (np.diagonal(matrices, axis1=1, axis2=2) - matrices.mean(axis=1)).sum(axis=1)
    lift = (np.maximum(gap / np.maximum(matrices.mean(axis=1).sum(axis=1), 1e-12), 0) + 1e-3) * active
    return lift / lift.sum()
