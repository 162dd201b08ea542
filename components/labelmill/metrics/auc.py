"""AUC, and how uncertain it is. Scores are (rows,), or (rows, classes) for the mean of each class against the rest."""

import math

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


def _rankings(labels: np.ndarray, scores: np.ndarray) -> list[_Ranking]:
    if scores.ndim == 1:
        return [_Ranking(labels, scores)]
    return [_Ranking(labels == label, scores[:, label]) for label in np.unique(labels)]


def _mean_auc(rankings: list[_Ranking], weights: np.ndarray | None = None) -> float:
    values = [value for ranking in rankings if not math.isnan(value := ranking.auc(weights))]
    return sum(values) / len(values) if values else math.nan


def auc(labels: np.ndarray, scores: np.ndarray) -> float | None:
    """None where it is undefined: a class is absent, or a score is not a number.

    >>> auc(np.array([0, 0, 1, 1]), np.array([0.1, 0.4, 0.4, 0.8]))
    0.875
    """
    value = _mean_auc(_rankings(labels, scores)) if np.isfinite(scores).all() else math.nan
    return None if math.isnan(value) else value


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
) -> tuple[float, float]:
    """A bootstrap interval for the AUC of `scores`, less that of `minus` on the same resamples.

    The rows of one id (`keys`) are drawn together.
    """
    unique, group = np.unique(keys, return_inverse=True)
    first = _rankings(labels, scores)
    second = None if minus is None else _rankings(labels, minus)
    generator = np.random.default_rng(0)
    values = np.empty(resamples)
    for index in range(resamples):
        drawn = generator.integers(len(unique), size=len(unique))
        weights = np.bincount(drawn, minlength=len(unique))[group]
        values[index] = _mean_auc(first, weights) - (_mean_auc(second, weights) if second else 0)
    low, high = np.nanquantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Spearman's correlation of two models' scores, or None if either gives every row the same score.

    >>> round(rank_correlation(np.array([0.1, 0.2, 0.9]), np.array([0.5, 0.4, 0.3])), 3)
    -1.0
    """
    if min(len(np.unique(first)), len(np.unique(second))) < 2:
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def _ranks(scores: np.ndarray) -> np.ndarray:
    """Tied scores share their mean rank."""
    _, level, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[level]
