"""How well votes agree with scores, for each pair of classes: the pairwise AUC of Hand and Till (2001).

With two classes there is one pair, and this is the usual AUC.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

CERTAINTY = 3.0  # standard errors between an AUC and its limit, before it counts


class Agreement(NamedTuple):
    """Two numbers, or two arrays of (classes, classes). With no rows, the AUC is 0.5 and the margin infinite."""

    auc: np.ndarray
    margin: np.ndarray  # what chance could add or take away


def by_pair(votes: np.ndarray, scores: np.ndarray) -> Agreement:
    """Among the rows with a vote for either class of a pair, whether the scores tell which it was.

    >>> scores = np.eye(3)[[0, 1, 2, 0, 1, 2]]
    >>> by_pair(np.array([1, 0, 2, 1, 0, -1]), scores).auc.tolist()
    [[0.5, 0.0, 0.75], [0.0, 0.5, 0.75], [0.75, 0.75, 0.5]]
    """
    wins, counts = _wins(votes, scores)
    return _agreement(wins, np.outer(counts, counts) * (1 - np.eye(len(counts))), counts[:, None] + counts)


def overall(votes: np.ndarray, scores: np.ndarray) -> Agreement:
    """The same over all the pairs of rows whose votes differ."""
    wins, counts = _wins(votes, scores)
    return _agreement(np.triu(wins, 1).sum(), np.triu(np.outer(counts, counts), 1).sum(), counts.sum())


def within_days(
    measure: Callable[[np.ndarray, np.ndarray], Agreement], days: np.ndarray, votes: np.ndarray, scores: np.ndarray
) -> Agreement:
    """The days' agreements, averaged. Pooled rows would also agree by how the days differ, as one day's cannot.

    >>> days, votes = np.array([[0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1]])
    >>> scores = np.eye(2)[days]
    >>> bool(overall(votes, scores).auc > within_days(overall, days, votes, scores).auc == 0.5)
    True
    """
    each = [measure(votes[days == day], scores[days == day]) for day in range(days.max(initial=0) + 1)]
    precision = np.sum([day.margin**-2 for day in each], axis=0)
    lead = np.sum([(day.auc - 0.5) * day.margin**-2 for day in each], axis=0)
    with np.errstate(divide="ignore"):
        return Agreement(0.5 + lead / np.maximum(precision, 1e-12), precision**-0.5)


def _wins(votes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of classes, how many pairs of rows the two classes' scores put in order; and each class's rows."""
    classes = scores.shape[1]
    cast = np.flatnonzero(votes >= 0)
    votes = votes[cast]
    counts = np.bincount(votes, minlength=classes)
    wins = np.zeros((classes, classes))
    for label in np.flatnonzero(counts):
        column = scores[cast, label]
        own = np.sort(column[votes == label])
        not_above = (np.searchsorted(own, column, "left") + np.searchsorted(own, column, "right")) / 2  # a tie is half
        wins[label] = np.bincount(votes, len(own) - not_above, classes)
    return (wins + wins.T) / 2, counts


def _agreement(wins: np.ndarray, pairs: np.ndarray, rows: np.ndarray) -> Agreement:
    """The margin is that of scores which have nothing to do with the votes."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return Agreement(np.where(pairs > 0, wins / pairs, 0.5), CERTAINTY * np.sqrt((rows + 1) / (12 * pairs)))
