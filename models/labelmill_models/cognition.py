"""Self-cognition and mutual denoising: Eq. 6 to 11 of Sun et al. (ICML 2024).

Arrays have a row for each row of data, and a column for each tower.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

EPSILON = 1e-6


def losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.maximum(logits, 0) - logits * labels + np.log1p(np.exp(-np.abs(logits)))  # Eq. 6


def small_loss(loss: np.ndarray, labels: np.ndarray, known: np.ndarray, percentile: float) -> np.ndarray:
    """Eq. 7's indicator for one epoch, with a threshold for each tower and class. Unknown rows pass.

    >>> loss, labels = np.array([[1.0], [3.0], [5.0], [7.0]]), np.array([[0], [0], [1], [1]])
    >>> small_loss(loss, labels, np.ones(4, bool), 50).ravel().tolist()
    [True, False, True, False]
    """
    small = np.ones(loss.shape, bool)
    for tower, (column, positive) in enumerate(zip(loss.T.copy(), (labels > 0.5).T.copy(), strict=True)):
        for rows in map(np.flatnonzero, (known & positive, known & ~positive)):
            if len(rows):
                values = column[rows]
                small[rows, tower] = values < np.percentile(values, percentile)
    return small


def fit_quality(logits: np.ndarray, labels: np.ndarray, temperature: float) -> np.ndarray:
    """Eq. 9's term for one epoch: a softmax over how closely each tower fits its own labels."""
    predicted = expit(logits)
    lengths = np.sqrt(np.einsum("ij,ij->j", predicted, predicted) * np.einsum("ij,ij->j", labels, labels))
    cosine = np.einsum("ij,ij->j", predicted, labels) / np.maximum(lengths, 1e-12)  # Eq. 8
    return softmax(cosine / temperature)


def reliability(small: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """W, from the filter M and the quality q."""
    weights = small * quality.astype(np.float32) + np.float32(EPSILON)
    return weights / np.einsum("ij->i", weights)[:, None]  # Eq. 10


def others_prediction(weights: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """What the other towers predict, for each tower. A tower that is alone gets 0.5, at weight 1 - W = 0."""
    others = 1 - np.eye(weights.shape[1], dtype=np.float32)
    return expit((weights * logits) @ others / np.maximum(weights @ others, 1e-20))  # Eq. 11


@dataclass(frozen=True)
class Settings:
    """The defaults are Appendix B.2's."""

    epochs: int = 20  # t0
    smoothing: float = 0.9  # lambda
    percentile: float | None = 80  # P; None leaves M at 1
    temperature: float | None = 0.1  # T; None leaves q as it was given


class Cognition:
    """The running averages of Algorithm 1: `small` is M, `quality` is q, and `logits` is the moving average."""

    def __init__(self, labels: np.ndarray, known: np.ndarray, quality: np.ndarray, settings: Settings) -> None:
        self._labels, self._known, self._settings = labels, known, settings
        self.memory = {
            "small": np.ones(labels.shape, np.float32),
            "quality": quality.astype(np.float32),
            "logits": np.zeros(labels.shape, np.float32),
        }

    def observe(self, epoch: int, logits: np.ndarray) -> None:
        """Take in the logits recorded during an epoch. The first epoch is 1."""
        memory, settings = self.memory, self._settings
        memory["logits"] += (logits - memory["logits"]) * (1 - settings.smoothing if epoch > 1 else 1)
        if epoch <= settings.epochs and settings.percentile is not None:
            small = small_loss(losses(logits, self._labels), self._labels, self._known, settings.percentile)
            memory["small"] += (small - memory["small"]) / epoch  # Eq. 7
        if epoch <= settings.epochs and settings.temperature is not None:
            quality = fit_quality(logits, self._labels, settings.temperature)
            memory["quality"] += (quality - memory["quality"]) / epoch  # Eq. 9

    def mutual(self) -> dict[str, np.ndarray]:
        """Eq. 12's target for each tower, and how much each row needs it."""
        weights = reliability(self.memory["small"], self.memory["quality"])
        return {"others": others_prediction(weights, self.memory["logits"]), "need": 1 - weights}
