"""Self-cognition and mutual denoising: Eq. 6 to 11 of Sun et al. (ICML 2024).

Arrays have a row for each row of data, and a column for each tower. Logits and labels have a last axis of outputs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from labelmill_models.classes import likeliest, log_loss, probabilities

EPSILON = 1e-6


def small_loss(loss: np.ndarray, labels: np.ndarray, percentile: float) -> np.ndarray:
    """Eq. 7's indicator for one epoch, with a threshold for each tower and class. A label of -1 passes.

    >>> loss = np.array([[1.0], [3.0], [5.0], [7.0]])
    >>> labels = np.array([[0], [0], [1], [1]])
    >>> small_loss(loss, labels, 50).ravel().tolist()
    [True, False, True, False]
    """
    small = np.ones(loss.shape, bool)
    # The copies make each tower's column contiguous.
    loss_by_tower = loss.T.copy()
    for tower, tower_labels in enumerate(labels.T.copy()):
        for label in np.flatnonzero(np.bincount(tower_labels + 1)[1:]):
            rows = np.flatnonzero(tower_labels == label)
            values = loss_by_tower[tower][rows]
            small[rows, tower] = values < np.percentile(values, percentile)  # Eq. 7
    return small


def fit_quality(logits: np.ndarray, labels: np.ndarray, temperature: float) -> np.ndarray:
    """Eq. 9's term for one epoch: a softmax over how closely each tower fits its own labels."""
    predicted = probabilities(logits)
    lengths = np.sqrt(_dot_columns(predicted, predicted) * _dot_columns(labels, labels))
    cosine = _dot_columns(predicted, labels) / np.maximum(lengths, 1e-12)  # Eq. 8
    return softmax(cosine / temperature)  # Eq. 9


def reliability(small: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """W, from the filter M and the quality q."""
    weights = small * quality.astype(np.float32) + np.float32(EPSILON)
    return weights / np.einsum("ij->i", weights)[:, None]  # Eq. 10


def others_prediction(weights: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """What the other towers predict, for each tower. A tower that is alone gets even odds, at weight 1 - W = 0."""
    others = 1 - np.eye(weights.shape[1], dtype=np.float32)
    weighted_sum = np.einsum("rto,tu->ruo", weights[:, :, None] * logits, others, optimize=True)
    total_weight = np.maximum(weights @ others, 1e-20)
    return probabilities(weighted_sum / total_weight[:, :, None])  # Eq. 11


def _dot_columns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("rto,rto->t", first, second)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults are Appendix B.2's."""

    epochs: int = 20  # t0
    smoothing: float = 0.9  # lambda
    percentile: float | None = 80  # P; None leaves M at 1
    temperature: float | None = 0.1  # T; None leaves q as it was given


@dataclass(kw_only=True)
class Averages:
    """The running averages of Algorithm 1."""

    small: np.ndarray  # M, (rows, towers): the share of epochs in which a label's loss was small
    quality: np.ndarray  # q, (towers,)
    logits: np.ndarray  # (rows, towers, outputs): the exponential moving average


class Cognition:
    """Keeps the `averages` from each epoch's logits. `known` marks the labels that exist, by row and tower."""

    def __init__(self, labels: np.ndarray, known: np.ndarray, quality: np.ndarray, settings: Settings) -> None:
        self.labels = labels
        self._classes = np.where(known, likeliest(labels), -1).astype(np.int16)
        self._settings = settings
        self.averages = Averages(
            small=np.ones(labels.shape[:2], np.float32),
            quality=quality.astype(np.float32),
            logits=np.zeros(labels.shape, np.float32),
        )

    def observe(self, epoch: int, logits: np.ndarray) -> None:
        """Take in the logits recorded during an epoch. The first epoch is 1."""
        averages = self.averages
        settings = self._settings
        newest_share = 1 if epoch == 1 else 1 - settings.smoothing
        averages.logits += (logits - averages.logits) * newest_share
        if epoch > settings.epochs:
            return
        if settings.percentile is not None:
            small = small_loss(log_loss(logits, self.labels), self._classes, settings.percentile)  # Eq. 6
            averages.small += (small - averages.small) / epoch  # Eq. 7
        if settings.temperature is not None:
            quality = fit_quality(logits, self.labels, settings.temperature)
            averages.quality += (quality - averages.quality) / epoch  # Eq. 9

    def reliability(self) -> np.ndarray:
        return reliability(self.averages.small, self.averages.quality)
