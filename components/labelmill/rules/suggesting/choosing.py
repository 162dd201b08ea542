"""Picks the conditions that would make the best rules, one at a time, so that each adds to those before it."""

from collections.abc import Iterator

import numpy as np

from labelmill.metrics.majority import vote_counts
from labelmill.rules.suggesting.beliefs import FEW_ROWS, Beliefs
from labelmill.rules.suggesting.candidates import Candidates, Condition
from labelmill.rules.suggesting.sample import Sample

PRIOR_ROWS = 3  # of average belief, added to a condition's rows
BELIEF_ROWS = 4  # the rows of gold that count as much as the belief
MIN_PRECISION = 0.5
PRECISION_POWER = 6  # 90% on 100 rows is worth 80% on 200
COVERED_WORTH = 0.2  # of a row that only other classes' rules cover
SUGGESTED_WORTH = 0.4  # of a row after each suggestion that covers it, which the user may yet turn down
MAX_INSIDE = 0.8  # the share of a condition's rows that may have its vote already
MAX_SIMILARITY = 0.5  # Jaccard's, with the rows of a rule or of an earlier suggestion
LEADS = 15


def choose(
    candidates: Candidates, sample: Sample, beliefs: Beliefs, only: int | None
) -> Iterator[tuple[Condition, int]]:
    """Conditions with their classes, the best first. With `only`, those of that class.

    The score is the estimated precision to a power, times the rows gained, over the rows that the class has so far.
    """
    precision = _precision(candidates, sample.gold, beliefs.by_row)
    classes = precision.argmax(axis=1)
    own = (np.arange(len(classes)), classes)
    has_vote = vote_counts(sample.votes, precision.shape[1]) > 0
    is_open = (precision[own] > MIN_PRECISION) & (candidates.total(has_vote)[own] < MAX_INSIDE * candidates.sizes)
    if only is not None:
        is_open &= classes == only
    for cast in sample.votes.T:
        for position in np.unique(cast[cast >= 0]):
            is_open &= ~_repeats(candidates, cast == position)

    worth = np.where(has_vote.any(axis=1), COVERED_WORTH, 1)[:, None] * ~has_vote
    class_rows = has_vote.sum(axis=0) + float(FEW_ROWS)
    while is_open.any():
        scores = precision[own] ** PRECISION_POWER * candidates.total(worth)[own] / class_rows[classes]
        best = int(np.where(is_open, scores, -1).argmax())
        vote = int(classes[best])
        yield candidates.conditions[best], vote
        fires = _mask(candidates, best)
        class_rows[vote] += worth[fires, vote].sum()
        worth[fires] *= SUGGESTED_WORTH
        is_open &= ~_repeats(candidates, fires)


def leads(candidates: Candidates, sample: Sample, beliefs: Beliefs) -> list[Condition]:
    """Terms that mark a topic among the uncovered rows, and that point to no class. A person may know theirs."""
    uncovered = (sample.votes < 0).all(axis=1)
    rows = candidates.total(uncovered)
    # The mean likeness of two of a term's rows. It is near 0 for a word that is found everywhere.
    squared_length = (candidates.total(beliefs.topics) ** 2).sum(axis=1)
    likeness = (squared_length - candidates.sizes) / (candidates.sizes * (candidates.sizes - 1.0))
    scores = rows * likeness.clip(0) ** 2
    is_open = np.array([condition.term is not None for condition in candidates.conditions])
    is_open &= rows > (1 - MAX_INSIDE) * candidates.sizes
    is_open &= _precision(candidates, sample.gold, beliefs.by_row).max(axis=1) <= MIN_PRECISION
    found: list[Condition] = []
    while is_open.any() and len(found) < LEADS:
        best = int(np.where(is_open, scores, -1).argmax())
        found.append(candidates.conditions[best])
        is_open &= ~_repeats(candidates, _mask(candidates, best))
    return found


def _precision(candidates: Candidates, gold: np.ndarray, by_row: np.ndarray) -> np.ndarray:
    """(conditions, classes): the mean belief over a condition's rows, corrected by the gold among them."""
    believed = (candidates.total(by_row) + PRIOR_ROWS * by_row.mean(axis=0)) / (candidates.sizes[:, None] + PRIOR_ROWS)
    labels = candidates.total(gold[:, None] == np.arange(by_row.shape[1]))
    return (labels + BELIEF_ROWS * believed) / (labels.sum(axis=1, keepdims=True) + BELIEF_ROWS)


def _mask(candidates: Candidates, place: int) -> np.ndarray:
    fires = np.zeros(candidates.holds.shape[0], bool)
    fires[candidates.rows(place)] = True
    return fires


def _repeats(candidates: Candidates, fires: np.ndarray) -> np.ndarray:
    """Which conditions are nearly the same as a rule that fires on these rows, or lie nearly within it."""
    shared = candidates.total(fires)
    either = candidates.sizes + fires.sum() - shared
    return (shared >= MAX_SIMILARITY * either) | (shared >= MAX_INSIDE * candidates.sizes)
