"""Algorithm 1 of Sun et al. (ICML 2024): the towers' training, which both presets share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from keras import ops

from labelmill_models.nn.loop import Loop
from labelmill_models.nn.losses import Tensor, cross_entropy
from labelmill_models.sdm.cognition import Cognition, others_prediction


class TowerTargets(NamedTuple):
    """The arrays have the shape (rows, towers), and `labels` and `others` a last axis of outputs."""

    labels: Tensor
    label_weights: Tensor  # all 1 in the paper
    others: Tensor  # the other towers' prediction, from Eq. 11
    mutual_weights: Tensor  # 1 - W
    alpha: Tensor  # one number


def sdm_loss(logits: Tensor, targets: TowerTargets) -> Tensor:
    own = targets.label_weights * cross_entropy(logits, targets.labels)  # Eq. 5
    mutual = targets.mutual_weights * cross_entropy(logits, targets.others)  # Eq. 12
    return ops.mean(ops.sum(own + targets.alpha * mutual, axis=1))  # Eq. 13


def train_towers(
    loop: Loop,
    cognition: Cognition,
    label_weights: np.ndarray,
    alpha: float,
    relabel: Callable[[int, TowerTargets], TowerTargets] | None = None,
) -> None:
    """Run a loop over `sdm_loss`. `relabel` may change each epoch's targets."""
    for epoch in loop.rounds(cognition.averages):
        reliability = cognition.reliability()  # Eq. 10
        targets = TowerTargets(
            labels=cognition.labels,
            label_weights=label_weights,
            others=others_prediction(reliability, cognition.averages.logits),  # Eq. 11
            mutual_weights=1 - reliability,
            alpha=alpha if epoch > 1 else 0.0,  # before the first epoch there are no logits to average
        )
        if relabel:
            targets = relabel(epoch, targets)
        logits = loop.train(epoch, targets)
        cognition.observe(epoch, logits)
