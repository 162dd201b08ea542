"""How far a source's votes agree with the other sources' votes, or with gold."""

from typing import NamedTuple

import numpy as np

NO_CONFLICT = 1e-6


class Agreement(NamedTuple):
    """1 less the rate of conflict on the rows of a source's votes for a class, over that rate on all rows.

    It is 1 for votes that are never contradicted, and 0 for random ones. The arrays are (classes, sources).
    """

    mean: np.ndarray
    variance: np.ndarray  # of that mean; infinite where there are no votes

    def over_classes(self) -> np.ndarray:
        """(2, sources): the agreement of all of a source's votes, and its standard error."""
        precision = 1 / self.variance
        total = precision.sum(axis=0) + 1e-6
        return np.array([(self.mean * precision).sum(axis=0) / total, total**-0.5])


def count_votes(votes: np.ndarray, classes: int) -> np.ndarray:
    """(classes, sources)"""
    return np.array([(votes == label).sum(axis=0) for label in range(classes)])


def votes_of_others(by_panel: np.ndarray, unvoted: str) -> np.ndarray:
    """From each panel's votes for each class, those of the other panels.

    Both have the shape (rows, panels, classes). A panel is a group of sources that are left out together.
    """
    others = np.maximum(by_panel.sum(axis=1, keepdims=True) - by_panel, 0)
    if unvoted == "negative":
        others[:, :, 0] += np.maximum(1 - others.sum(axis=2), 0)
    return others


def with_others(votes: np.ndarray, panel: np.ndarray, others: np.ndarray, breadth: np.ndarray) -> Agreement:
    """`others` is from `votes_of_others`, and `breadth`, from 0 to 1, is (classes, sources).

    A broad rule may meet few votes against it only because its rows get few votes at all, as short texts do. So the
    votes for its class that its rows lack count against it too.
    """
    conflict = others.sum(axis=2, keepdims=True) - others
    agreement = measure(votes, panel, conflict)
    lacking = measure(votes, panel, others).mean.clip(0)
    support_to_conflict = others.mean(axis=0) / np.maximum(conflict.mean(axis=0), NO_CONFLICT)
    return agreement._replace(mean=agreement.mean - breadth * lacking * support_to_conflict.clip(0, 1)[panel].T)


def measure(votes: np.ndarray, panel: np.ndarray, conflict: np.ndarray) -> Agreement:
    """`panel` is each source's, and `conflict` is (rows, panels, classes)."""
    usual = conflict.mean(axis=0, dtype=np.float64)
    can_conflict = usual > NO_CONFLICT
    relative = (1 - conflict / np.maximum(usual, NO_CONFLICT)) * can_conflict
    counts = count_votes(votes, conflict.shape[2])
    rows, sources = np.nonzero(votes >= 0)
    labels = votes[rows, sources]
    totals = np.zeros(counts.shape)
    np.add.at(totals, (labels, sources), relative[rows, panel[sources], labels])

    row_variance = np.where(can_conflict, relative.var(axis=0), np.inf)[panel].T
    unsampled = 1 - counts / (len(votes) + 1)  # the finite population correction
    variance = np.where(counts > 0, row_variance * unsampled / np.maximum(counts, 1), np.inf)
    return Agreement(mean=totals / np.maximum(counts, 1), variance=variance + 1e-12)


def with_gold(votes: np.ndarray, gold: np.ndarray, classes: int) -> Agreement:
    """Every row here has a true label.

    >>> with_gold(np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([1, 1, 0, 0]), 2).mean[1].tolist()
    [1.0, 0.0]
    """
    conflict = (gold[:, None, None] != np.arange(classes)).astype(np.float32)
    return measure(votes, np.zeros(votes.shape[1], int), conflict)
