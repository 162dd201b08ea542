"""Selective distillation: Eq. 14 of Sun et al. (ICML 2024), which both presets share."""

from typing import NamedTuple

import numpy as np
from keras import ops

from labelmill_models.nn.losses import Tensor, cross_entropy


class StudentTargets(NamedTuple):
    labels: Tensor  # (rows, outputs): selected from the sources' labels
    label_weights: Tensor  # (rows,), or 1 as in the paper
    teacher_scores: Tensor  # (rows, outputs): selected from the towers' predictions
    beta: Tensor  # one number


def distillation_loss(logits: Tensor, targets: StudentTargets) -> Tensor:
    logit = logits[:, 0]
    from_votes = targets.label_weights * cross_entropy(logit, targets.labels)
    from_teacher = cross_entropy(logit, targets.teacher_scores)
    return ops.mean(from_votes + targets.beta * from_teacher)  # Eq. 14


def select(values: np.ndarray, weights: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """R of Eq. 14: one of each row's values, drawn with the row's weights as probabilities."""
    cumulative = weights.cumsum(axis=1)
    draws = generator.random((len(values), 1)) * cumulative[:, -1:]
    chosen = (cumulative[:, :-1] <= draws).sum(axis=1)
    return values[np.arange(len(values)), chosen]


def expected_selection(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of `select`. The loss is linear in its targets, so this gives the same gradient on average."""
    return np.einsum("rt,rto->ro", weights, values)
