"""Algorithm 1 of Sun et al. (ICML 2024): the towers' training, which both presets share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from keras import ops

from labelmill_models.dataset import BLOCK_ROWS
from labelmill_models.inputs import Features, Labels
from labelmill_models.nn.lesson import Block, Lesson, Notes, Round
from labelmill_models.nn.losses import Tensor, cross_entropy
from labelmill_models.nn.shard import Shard
from labelmill_models.nn.workers import Workers
from labelmill_models.sdm.cognition import Averages, Settings, others_prediction, reliability


class TowerLabels(NamedTuple):
    labels: Tensor  # (rows, towers, outputs)
    weights: Tensor  # (rows, towers); all 1 in the paper
    known: Tensor  # (rows, towers) or (rows, 1): which labels exist


class TowerTargets(NamedTuple):
    """The arrays have the shape (rows, towers), and `labels` and `others` a last axis of outputs."""

    labels: Tensor
    label_weights: Tensor
    others: Tensor  # the other towers' prediction, from Eq. 11
    mutual_weights: Tensor  # 1 - W
    alpha: Tensor  # one number


def sdm_loss(logits: Tensor, targets: TowerTargets) -> Tensor:
    own = targets.label_weights * cross_entropy(logits, targets.labels)  # Eq. 5
    mutual = targets.mutual_weights * cross_entropy(logits, targets.others)  # Eq. 12
    return ops.mean(ops.sum(own + targets.alpha * mutual, axis=1))  # Eq. 13


@dataclass(frozen=True, kw_only=True)
class Towers(Lesson):
    labels_of: Callable[[Labels], TowerLabels]
    quality: np.ndarray  # q at the start
    settings: Settings
    alpha: float
    relabel: Callable[[Round], TowerLabels] | None = None  # may change what each epoch trains on

    def prepare(self, block: Block, features: Features) -> Notes:
        given = self.labels_of(block.labels)
        return Notes(given, carried=Averages.initial(given.labels, self.quality))

    def targets(self, this: Round) -> TowerTargets:
        given = self.relabel(this) if self.relabel else this.notes.given
        averages = this.notes.carried
        weights = reliability(averages.small, averages.quality)  # Eq. 10
        return TowerTargets(
            labels=given.labels,
            label_weights=given.weights,
            others=others_prediction(weights, averages.logits),  # Eq. 11
            mutual_weights=1 - weights,
            alpha=ops.where(this.number > 1, float(self.alpha), 0.0),  # the first epoch has no logits to average
        )

    def loss(self, logits: Tensor, targets: TowerTargets) -> Tensor:
        return sdm_loss(logits, targets)

    def observe(self, this: Round, logits: Tensor) -> Averages:
        given = this.notes.given
        return this.notes.carried.after(this.number, logits, given.labels, given.known, self.settings)


def gather_averages(shard: Shard, rows: int, towers: int, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """M for every row, and the mean of the blocks' q."""
    small = np.zeros((rows, towers), np.float16)
    qualities = []
    for own_rows, averages in shard.carried():
        small[own_rows] = averages.small[: len(own_rows)]
        qualities.append(averages.quality)
    for start in range(0, rows, BLOCK_ROWS):
        small[start : start + BLOCK_ROWS] = workers.sum(small[start : start + BLOCK_ROWS])
    return small, workers.mean([np.mean(qualities, axis=0)])[0]
