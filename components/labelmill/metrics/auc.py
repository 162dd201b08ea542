"""AUC, and how uncertain it is.

Scores are (rows,), or (rows, classes) for the macro AUC: the mean of each class against the rest. There, `classes` are
the positions of those to average over, by default all that have a label. Rows of the others still count as the rest.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

RESAMPLES = 1000
CONFIDENCE = 0.90  # two-sided, so each end is wrong 1 time in 20


class _Ranking:
    """Scores sorted once, so that the AUC under any row weights is a linear pass."""

    def __init__(self, labels: np.ndarray, scores: np.ndarray) -> None:
        levels, level = np.unique(scores, return_inverse=True)
        self._cell = 2 * level + (labels == 1)
        self._cells = 2 * len(levels)

    def auc(self, weights: np.ndarray | None = None) -> float:
        negative, positive = np.bincount(self._cell, weights, self._cells).reshape(-1, 2).T.astype(float)
        pairs = positive.sum() * negative.sum()
        negatives_below = np.cumsum(negative) - negative / 2  # a tie counts for half
        return float((positive * negatives_below).sum() / pairs) if pairs else math.nan

    def placements(self) -> np.ndarray:
        """For each row, the share of the other side's rows with which it is in the right order."""
        negative, positive = np.bincount(self._cell, minlength=self._cells).reshape(-1, 2).T
        negatives_below = (np.cumsum(negative) - negative / 2) / negative.sum()
        positives_above = 1 - (np.cumsum(positive) - positive / 2) / positive.sum()
        return np.column_stack([positives_above, negatives_below]).ravel()[self._cell]


def auc(labels: np.ndarray, scores: np.ndarray, classes: Sequence[int] | None = None) -> float | None:
    """None where it is undefined: a class is absent, or a score is not a number.

    >>> auc(np.array([0, 0, 1, 1]), np.array([0.1, 0.4, 0.4, 0.8]))
    0.875
    """
    if not np.isfinite(scores).all():
        return None
    if scores.ndim == 1:
        values = [_Ranking(labels, scores).auc()]
    else:
        values = [_Ranking(labels == label, scores[:, label]).auc() for label in _present(labels, classes)]
    return None if not values or np.isnan(values).any() else sum(values) / len(values)


def judged_classes(labels: np.ndarray, keys: np.ndarray, least: int) -> list[int]:
    """The classes that `least` ids have, and as many do not. The AUC of a smaller one is mostly chance.

    >>> judged_classes(np.array([0, 0, 1, 1, 2, 2, -1]), keys=np.array([1, 2, 3, 4, 5, 5, 6]), least=2)
    [0, 1]
    """
    ids = np.array([len(np.unique(keys[labels == label])) for label in range(int(labels.max(initial=0)) + 1)])
    return np.flatnonzero(np.minimum(ids, ids.sum() - ids) >= least).tolist()


def standard_error(labels: np.ndarray) -> float:
    """The standard error of the AUC of scores that have nothing to do with the labels."""
    positive = int((labels == 1).sum())
    negative = int((labels == 0).sum())
    return math.sqrt((positive + negative + 1) / (12 * positive * negative)) if positive * negative else math.inf


def interval(
    labels: np.ndarray,
    scores: np.ndarray,
    keys: np.ndarray,
    minus: np.ndarray | None = None,
    resamples: int = RESAMPLES,
    classes: Sequence[int] | None = None,
) -> tuple[float, float]:
    """An interval for the AUC of `scores`, less that of `minus` on the same rows.

    The rows of one id (`keys`) count as one draw. It is a bootstrap interval for (rows,), and DeLong's for
    (rows, classes), where resampling would cost a pass for each class.
    """
    unique, group = np.unique(keys, return_inverse=True)
    if scores.ndim == 2:
        return _delong_interval(labels, scores, group, minus, _present(labels, classes))
    first = _Ranking(labels, scores)
    second = None if minus is None else _Ranking(labels, minus)
    generator = np.random.default_rng(0)
    values = np.empty(resamples)
    for index in range(resamples):
        drawn = generator.integers(len(unique), size=len(unique))
        weights = np.bincount(drawn, minlength=len(unique))[group]
        values[index] = first.auc(weights) - (second.auc(weights) if second else 0)
    low, high = np.nanquantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def _delong_interval(
    labels: np.ndarray, scores: np.ndarray, group: np.ndarray, minus: np.ndarray | None, classes: Sequence[int]
) -> tuple[float, float]:
    """DeLong, DeLong and Clarke-Pearson (1988), with Student's t because a small class gives most of the variance."""
    widest = (0.0, 1.0) if minus is None else (-1.0, 1.0)
    value = 0.0
    influence = np.zeros(len(labels))  # how far each row moves the macro AUC
    for label in classes:
        own = labels == label
        if min(len(np.unique(group[side])) for side in (own, ~own)) < 2:  # one id shows nothing of the variance
            return widest
        placements = _Ranking(own, scores[:, label]).placements()
        if minus is not None:
            placements -= _Ranking(own, minus[:, label]).placements()
        mean = float(placements[own].mean())
        value += mean / len(classes)
        side_rows = np.where(own, own.sum(), (~own).sum())
        influence += (placements - mean) / np.sqrt(side_rows * (side_rows - 1)) / len(classes)

    label_of_id = labels[np.unique(group, return_index=True)[1]].astype(int)
    variances = np.bincount(label_of_id, np.bincount(group, influence) ** 2)  # by class
    variance = variances.sum()
    if variance == 0:
        return value, value
    freedom = variance**2 / (variances**2 / np.maximum(np.bincount(label_of_id) - 1, 1)).sum()  # Welch-Satterthwaite
    margin = _t_quantile((1 + CONFIDENCE) / 2, freedom) * math.sqrt(variance)
    return max(value - margin, widest[0]), min(value + margin, widest[1])


def _t_quantile(probability: float, freedom: float) -> float:
    """Abramowitz and Stegun's 26.7.5, since the base install has no SciPy.

    >>> round(_t_quantile(0.95, freedom=9), 2)
    1.83
    """
    z = NormalDist().inv_cdf(probability)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def _present(labels: np.ndarray, classes: Sequence[int] | None) -> Sequence[int]:
    return np.unique(labels).tolist() if classes is None else classes


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Spearman's correlation of two models' scores, or None if either gives every row the same score.

    For (rows, classes) it is the mean over the classes.

    >>> round(rank_correlation(np.array([0.1, 0.2, 0.9]), np.array([0.5, 0.4, 0.3])), 3)
    -1.0
    """
    if first.ndim == 2:
        values = [value for value in map(rank_correlation, first.T, second.T) if value is not None]
        return sum(values) / len(values) if values else None
    if min(len(np.unique(first)), len(np.unique(second))) < 2:
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def _ranks(scores: np.ndarray) -> np.ndarray:
    """Tied scores share their mean rank."""
    _, level, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[level]
