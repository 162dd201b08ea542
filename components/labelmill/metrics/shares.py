"""A share's interval, and whether two shares differ by enough to matter and by more than chance."""

import math
from statistics import NormalDist
from typing import NamedTuple

DOUBLING = 1.75  # a true doubling is seen as less than 2 on half of all days
CERTAINTY = 3.5  # standard errors


class Share(NamedTuple):
    hits: int
    rows: int

    @property
    def value(self) -> float:
        return self.hits / max(self.rows, 1)


def wilson_interval(hits: int, total: int, confidence: float) -> tuple[float, float]:
    """The score interval of a share (Wilson, 1927).

    >>> [round(end, 3) for end in wilson_interval(8, 10, 0.9)]
    [0.541, 0.931]
    """
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (hits + z**2 / 2) / (total + z**2)
    margin = z * math.sqrt(hits * (total - hits) / total + z**2 / 4) / (total + z**2)
    return (centre - margin if hits else 0.0), (centre + margin if hits < total else 1.0)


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
