"""The plain vote, which stands in for true labels where there are none."""

import numpy as np


def plain_vote(votes: np.ndarray, unvoted: str, enough: int = 10) -> np.ndarray:
    """Each row's commonest vote, or -1 for a tie or no votes.

    Where one of two classes wins fewer than `enough` majorities, rows are split at the mean share of positive votes.

    >>> plain_vote(np.array([[1, 1, 0], [1, 0, -1], [-1, -1, -1], [0, -1, -1]]), "ignore", enough=1).tolist()
    [1, -1, -1, 0]
    """
    if votes.max(initial=0) > 1:
        return _plurality(votes, unvoted)
    cast = (votes >= 0).sum(axis=1)
    share = (votes == 1).sum(axis=1) / np.maximum(cast, 1)
    known = (cast > 0) | (unvoted == "negative")
    middle = 0.5
    if known.any() and min((share[known] > middle).sum(), (share[known] < middle).sum()) < enough:
        middle = share[known].mean()
    return np.where(known & (share != middle), share > middle, -1).astype(np.int8)


def _plurality(votes: np.ndarray, unvoted: str) -> np.ndarray:
    counts = np.column_stack([(votes == label).sum(axis=1) for label in range(votes.max() + 1)])
    most = counts.max(axis=1)
    labels = np.where((counts == most[:, None]).sum(axis=1) == 1, counts.argmax(axis=1), -1)
    return np.where((most == 0) & (unvoted == "negative"), 0, labels).astype(np.int8)
