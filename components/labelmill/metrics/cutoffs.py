"""Where to cut scores, so that a share of the rows is flagged, or a precision or a recall is met."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labelmill.metrics.auc import CONFIDENCE
from labelmill.metrics.shares import wilson_interval

MIN_FLAGGED = 10  # gold rows, for their precision to count
FEWEST_FOR_A_RATE = 2  # flagged rows; with fewer, rounding alone can put the rate off by over a quarter
DRIFT_CONFIDENCE = 0.99
TIED_WITHIN = 4  # steps of float32, by which one row's score may differ from batch to batch


class Cuts(NamedTuple):
    """Every place at which scores can be cut, from the highest down. The last flags every row."""

    thresholds: np.ndarray
    flagged: np.ndarray  # how many rows are at or above each

    @classmethod
    def of(cls, scores: np.ndarray) -> "Cuts":
        """A cut lies midway between two scores, so that rounding moves no row across it, and never parts a tie.

        >>> Cuts.of(np.array([0.25, 0.75, 0.75, 0.5]))
        Cuts(thresholds=array([0.625, 0.375, 0.   ]), flagged=array([2, 3, 4]))
        """
        ordered = np.sort(scores.astype(np.float32))[::-1]
        above = np.flatnonzero(ordered[:-1] - ordered[1:] > TIED_WITHIN * np.spacing(ordered[:-1]))
        midway = (ordered[above].astype(np.float64) + ordered[above + 1]) / 2
        return cls(np.append(midway, 0.0), np.append(above + 1, len(scores)))

    def hits(self, scores: np.ndarray, is_hit: np.ndarray) -> np.ndarray:
        return np.cumsum(is_hit[np.argsort(-scores, kind="stable")])[self.flagged - 1]


def curves(scores: np.ndarray, is_hit: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The x and y of the curves `roc` and `pr`, with a point for each cut. The ROC curve starts at the origin."""
    cuts = Cuts.of(scores)
    hits = cuts.hits(scores, is_hit)
    misses = cuts.flagged - hits
    recall = hits / max(hits[-1], 1)
    false_rate = misses / max(misses[-1], 1)
    return {"roc": (np.append(0, false_rate), np.append(0, recall)), "pr": (recall, hits / cuts.flagged)}


def for_rate(scores: np.ndarray, rate: float) -> float:
    """The threshold that flags the share nearest to `rate`. That may be no row at all, if many tie at the top.

    >>> for_rate(np.array([0.0, 0.25, 0.5, 0.75]), 0.5), for_rate(np.array([0.5] * 9 + [0.25]), 0.1) > 0.5
    (0.375, True)
    """
    cuts = Cuts.of(scores)
    wanted = rate * len(scores)
    if cuts.flagged[0] > 2 * max(wanted, 1):
        highest = scores.max().astype(np.float32)
        return float(highest) + TIED_WITHIN * float(np.spacing(highest))
    return float(cuts.thresholds[np.abs(cuts.flagged - wanted).argmin()])


def since_last_drift(days: Sequence[np.ndarray], rate: float) -> np.ndarray:
    """The scores of the last days, as far back as one threshold for `rate` suits them. `days` is oldest first."""
    newer = days[-1]
    for day in days[-2::-1]:
        pooled = np.concatenate([day, newer])
        if len(newer) * rate >= FEWEST_FOR_A_RATE:
            flagged = pooled >= for_rate(pooled, rate)
            low, high = wilson_interval(int(flagged[len(day) :].sum()), len(newer), DRIFT_CONFIDENCE)
            if not low <= flagged.mean() <= high:
                break
        newer = pooled
    return newer


def for_precision(scores: np.ndarray, is_hit: np.ndarray, precision: float) -> float:
    """The threshold that finds the most hits at this precision, with the fewest rows.

    If none reaches it, this is the one whose precision is most surely high. There must be `MIN_FLAGGED` rows.
    """
    cuts = Cuts.of(scores)
    hits = cuts.hits(scores, is_hit)
    enough = np.flatnonzero(cuts.flagged >= MIN_FLAGGED)
    meeting = enough[hits[enough] / cuts.flagged[enough] >= precision]
    if len(meeting):
        return float(cuts.thresholds[meeting[hits[meeting].argmax()]])
    lows = [wilson_interval(hits[cut], cuts.flagged[cut], CONFIDENCE)[0] for cut in enough]
    return float(cuts.thresholds[enough[np.argmax(lows)]])


def for_recall(scores: np.ndarray, is_hit: np.ndarray, to_find: int, recall: float) -> float:
    """The highest threshold that finds this share of `to_find` rows, or else every hit.

    >>> for_recall(np.array([1, 0.75, 0.5, 0.25]), np.array([True, False, True, True]), 3, 0.6)
    0.375
    """
    cuts = Cuts.of(scores)
    found = cuts.hits(scores, is_hit) / to_find
    return float(cuts.thresholds[np.argmax(found >= min(recall, found[-1]))])
