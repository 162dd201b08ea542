"""Whether shares differ between two samples of rows, by enough to matter and by more than chance."""

import math
from typing import NamedTuple

import numpy as np

DOUBLING = 1.75  # a true doubling is seen as less than 2 on half of all days
CERTAINTY = 3.5  # standard errors


class Share(NamedTuple):
    hits: int
    rows: int

    @property
    def value(self) -> float:
        return self.hits / max(self.rows, 1)


def differ(first: Share, second: Share) -> bool:
    """Whether a two-sample z-test tells the shares apart."""
    if not (first.rows and second.rows):
        return False
    pooled = (first.hits + second.hits) / (first.rows + second.rows)
    error = math.sqrt(pooled * (1 - pooled) * (1 / first.rows + 1 / second.rows))
    return abs(first.value - second.value) > CERTAINTY * error


def doubled_or_halved(first: Share, second: Share) -> bool:
    """
    >>> doubled_or_halved(Share(200, 1000), Share(100, 1000)), doubled_or_halved(Share(4, 1000), Share(2, 1000))
    (True, False)
    """
    low, high = sorted([first.value, second.value])
    return high >= DOUBLING * low and differ(first, second)


class Shift(NamedTuple):
    distance: float  # total variation: the share of rows that would have to change bins
    deviations: float  # how far past chance that is, as a standard score


def shift(before: np.ndarray, after: np.ndarray) -> Shift:
    """Compare two samples' counts in the same bins, by a chi-squared test.

    >>> round(shift(np.array([500, 500]), np.array([200, 800])).distance, 2)
    0.3
    """
    counts = np.array([before, after], float)[:, before + after > 0]
    rows = counts.sum(axis=1, keepdims=True)
    shares = counts / rows
    freedom = counts.shape[1] - 1
    if not freedom:
        return Shift(distance=0, deviations=0)
    expected = rows * counts.sum(axis=0) / rows.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    variance = 2 / (9 * freedom)  # Wilson and Hilferty: the cube root of a chi-squared variable is nearly normal
    deviations = ((statistic / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance)
    return Shift(distance=float(np.abs(shares[0] - shares[1]).sum() / 2), deviations=float(deviations))
