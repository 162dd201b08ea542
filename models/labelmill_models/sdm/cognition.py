"""Self-cognition and mutual denoising: Eq. 6 to 11 of Sun et al. (ICML 2024), on tensors.

They have a row for each row of data, and a column for each tower. Logits and labels have a last axis of outputs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from keras import ops

from labelmill_models.nn.losses import Tensor, cross_entropy, scores
from labelmill_models.nn.percentile import group_percentiles

EPSILON = 1e-6


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults are Appendix B.2's."""

    epochs: int = 20  # t0
    smoothing: float = 0.9  # lambda
    percentile: float | None = 80  # P; None leaves M at 1
    temperature: float | None = 0.1  # T; None leaves q as it was given


class Averages(NamedTuple):
    """The running averages of Algorithm 1."""

    small: Tensor  # M, (rows, towers): the share of epochs in which a label's loss was small
    quality: Tensor  # q, (towers,)
    logits: Tensor  # (rows, towers, outputs): the exponential moving average

    @classmethod
    def initial(cls, labels: np.ndarray, quality: np.ndarray) -> "Averages":
        return cls(
            small=np.ones(labels.shape[:2], np.float32),
            quality=quality.astype(np.float32),
            logits=np.zeros(labels.shape, np.float32),
        )

    def after(self, epoch: Tensor, logits: Tensor, labels: Tensor, known: Tensor, settings: Settings) -> "Averages":
        """With the logits that were recorded in an epoch, of which the first is 1. `known` marks labels that exist."""
        small = self.small
        quality = self.quality
        share = ops.where(epoch <= settings.epochs, 1 / epoch, 0.0)
        if settings.percentile is not None:
            is_small = small_loss(cross_entropy(logits, labels), labels, known, settings.percentile)  # Eq. 6
            small = small + (ops.cast(is_small, "float32") - small) * share  # Eq. 7
        if settings.temperature is not None:
            quality = quality + (fit_quality(logits, labels, settings.temperature) - quality) * share  # Eq. 9
        newest_share = ops.where(epoch == 1, 1.0, 1 - settings.smoothing)
        return Averages(small, quality, logits=self.logits + (logits - self.logits) * newest_share)


def small_loss(loss: Tensor, labels: Tensor, known: Tensor, percentile: float) -> Tensor:
    """Eq. 7's indicator for one epoch, with a threshold for each tower and class. A label that is not known passes."""
    _, towers, outputs = labels.shape
    likeliest = labels[:, :, 0] > 0.5 if outputs == 1 else ops.argmax(labels, axis=2)
    classes = max(outputs, 2)
    label = ops.where(known, ops.cast(likeliest, "int32"), classes)
    groups = label * towers + np.arange(towers, dtype=np.int32)
    thresholds = group_percentiles(loss, groups, (classes + 1) * towers, percentile)
    return ops.logical_or(loss < ops.take(thresholds, groups), ops.logical_not(known))  # Eq. 7


def fit_quality(logits: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Eq. 9's term for one epoch: a softmax over how closely each tower fits its own labels."""
    predicted = scores(logits)
    lengths = ops.sqrt(_dot_columns(predicted, predicted) * _dot_columns(labels, labels))
    cosine = _dot_columns(predicted, labels) / ops.maximum(lengths, 1e-12)  # Eq. 8
    return ops.exp(cosine / temperature - ops.logsumexp(cosine / temperature))  # Eq. 9


def reliability(small: Tensor, quality: Tensor) -> Tensor:
    """W, from the filter M and the quality q."""
    weights = ops.cast(small, "float32") * ops.cast(quality, "float32") + EPSILON
    return weights / ops.sum(weights, axis=1, keepdims=True)  # Eq. 10


def others_prediction(weights: Tensor, logits: Tensor) -> Tensor:
    """What the other towers predict, for each tower. A tower that is alone gets even odds, at weight 1 - W = 0."""
    # A total less a tower's own part would lose the others to rounding, where that tower has nearly all the weight.
    others = 1 - np.eye(weights.shape[1], dtype=np.float32)
    by_output = ops.transpose(weights[:, :, None] * logits, (0, 2, 1))
    weighted_sum = ops.transpose(ops.matmul(by_output, others), (0, 2, 1))
    total_weight = ops.maximum(ops.matmul(weights, others), 1e-20)
    return scores(weighted_sum / total_weight[:, :, None])  # Eq. 11


def _dot_columns(first: Tensor, second: Tensor) -> Tensor:
    return ops.sum(first * second, axis=(0, 2))
