"""CVL's rounds: each view learns from the other's labels (Li et al., AAAI 2020)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from labelmill_models.baselines import label_view
from labelmill_models.baselines.data_view import CoTeachingTargets, co_teaching_loss
from labelmill_models.inputs import Features, apply_unvoted
from labelmill_models.nn.lesson import Block, Lesson, Notes, Nothing, Round
from labelmill_models.nn.losses import Tensor

PRETRAINING = 0.25  # the share of the rounds before the label view first learns from the networks
RAMP = 0.75  # the share of the rounds over which co-teaching comes to drop its full share of labels
MIN_GOLD = 20
MIN_SHARE = 0.1


class Views(NamedTuple):
    """What the two views carry from one round to the next."""

    predicted: Tensor  # (rows,): the data view's labels, y^d
    aggregated: Tensor  # (rows,): the label view's labels, y^l
    confusions: Tensor  # (sources, classes, votes): pi
    keep: Tensor  # the share of the label view's labels that the networks train on

    def share_to_keep(self, labels: np.ndarray, beta: float, gold: np.ndarray) -> float:
        """The share of one view's `labels` that the other should learn from."""
        known = gold >= 0
        if known.sum() >= MIN_GOLD:
            error = (labels != gold)[known].mean()
        else:
            error = (self.predicted != self.aggregated).mean() / 2
        return max(1 - beta * float(error), MIN_SHARE)


@dataclass(frozen=True, kw_only=True)
class Coupling(Lesson):
    """`CVL` documents the settings. The networks train on the device, and Naive Bayes on the host."""

    beta_data: float
    beta_labels: float
    rho: tuple[float, float]
    rounds: int
    unvoted: str
    seed: int

    def prepare(self, block: Block, features: Features) -> Notes:
        votes = apply_unvoted(block.labels.votes, self.unvoted)
        classes = block.labels.classes
        majority = label_view.majority(votes, classes, np.random.default_rng(self.seed)).astype(np.int32)
        confusions = label_view.confusions(votes, majority, classes).astype(np.float32)
        views = Views(predicted=majority, aggregated=majority, confusions=confusions, keep=np.float32(1))
        return Notes(given=Nothing(), carried=views)

    def visit(self, number: int, block: Block, notes: Notes, train: Callable[[Notes], Any]) -> Views:
        # An untrained network's losses do not show which labels are outliers.
        rho = np.inf if number == 1 else np.interp(number, [1, max(self.rounds, 2)], self.rho)
        targets = CoTeachingTargets(labels=notes.carried.aggregated, keep=notes.carried.keep, rho=np.float32(rho))
        views = Views(*map(np.asarray, train(notes._replace(given=targets))))
        if PRETRAINING * self.rounds <= number < self.rounds:
            views = self._train_label_view(views, block)
        dropped = 1 - views.share_to_keep(views.aggregated, self.beta_data, block.labels.gold)
        ramp = min(1, number / (RAMP * self.rounds))
        return views._replace(keep=np.float32(1 - dropped * ramp))

    def loss(self, logits: Tensor, targets: CoTeachingTargets) -> Tensor:
        return co_teaching_loss(logits, targets)

    def observe(self, this: Round, logits: Tensor) -> Views:
        views = this.notes.carried
        first, second = ops.unstack(ops.argmax(logits, axis=2), axis=1)
        return views._replace(predicted=ops.where(first == second, first, views.predicted))  # Eq. 7

    def _train_label_view(self, views: Views, block: Block) -> Views:
        votes = apply_unvoted(block.labels.votes, self.unvoted)
        share = views.share_to_keep(views.predicted, self.beta_labels, block.labels.gold)
        confusions = label_view.refit(votes, views.confusions, views.predicted, share)  # Eq. 3 and 4
        aggregated = label_view.log_posterior(votes, confusions).argmax(axis=1)  # Eq. 5
        return views._replace(confusions=confusions.astype(np.float32), aggregated=aggregated.astype(np.int32))
