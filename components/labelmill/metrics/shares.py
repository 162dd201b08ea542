"""Whether shares differ between two samples of rows, by enough to matter and by more than chance."""

import math
from typing import NamedTuple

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
