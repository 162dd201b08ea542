"""The plain vote, which stands in for true labels where there are none."""

import numpy as np


def plain_vote(votes: np.ndarray, unvoted: str, enough: int = 10, *, classes: int = 2) -> np.ndarray:
    """Each row's commonest vote, or -1 for a tie or no votes. There are at least as many `classes` as the votes show.

    Where one of two classes wins fewer than `enough` majorities, rows are split at the mean share of positive votes.

    >>> plain_vote(np.array([[1, 1, 0], [1, 0, -1], [-1, -1, -1], [0, -1, -1]]), "ignore", enough=1).tolist()
    [1, -1, -1, 0]
    >>> plain_vote(np.array([[2, 2, 0], [1, 2, -1], [-1, -1, -1]]), "negative").tolist()
    [2, -1, 0]
    """
    counts = vote_counts(votes, max(classes, int(votes.max(initial=0)) + 1))
    cast = counts.sum(axis=1)
    if unvoted == "negative":
        counts[cast == 0, 0] = 1
        cast = np.maximum(cast, 1)
    if counts.shape[1] == 2 and cast.any() and np.bincount(_commonest(counts) + 1, minlength=3)[1:].min() < enough:
        share = counts[:, 1] / np.maximum(cast, 1)
        middle = share[cast > 0].mean()
        return np.where((cast > 0) & (share != middle), share > middle, -1).astype(np.int8)
    return _commonest(counts)


def vote_counts(votes: np.ndarray, classes: int) -> np.ndarray:
    """(rows, classes): how many sources vote for each class."""
    counts = np.zeros((len(votes), classes), np.int16)
    for cast in votes.T:
        rows = np.flatnonzero(cast >= 0)
        counts[rows, cast[rows]] += 1
    return counts


def _commonest(counts: np.ndarray) -> np.ndarray:
    leaders = (counts == counts.max(axis=1, keepdims=True)).sum(axis=1)
    return np.where(leaders == 1, counts.argmax(axis=1), -1).astype(np.int8)
