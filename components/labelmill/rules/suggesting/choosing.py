"""Picks the conditions that would make the best rules, one at a time, so that each adds to those before it."""

from collections.abc import Iterator

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from labelmill.metrics.majority import plain_vote, vote_counts
from labelmill.rules.suggesting.beliefs import FEW_ROWS, FEWEST_SEEDS, Beliefs
from labelmill.rules.suggesting.candidates import Candidates, Condition
from labelmill.rules.suggesting.sample import Sample

PRIOR_ROWS = 1  # of average belief, added to a condition's rows
BELIEF_ROWS = 4  # the rows of gold that count as much as the belief
MIN_PRECISION = 0.5
GOOD_PRECISION = 0.7  # conditions above it come before all others, however broad
PRECISION_POWER = 6  # 90% on 100 rows is worth 80% on 200
COVERED_WORTH = 0.2  # of a row that only other classes' rules cover
SUGGESTED_WORTH = 0.4  # of a row after each suggestion that covers it, which the user may yet turn down
MAX_INSIDE = 0.8  # the share of a condition's rows that may have its vote already
MAX_SIMILARITY = 0.5  # Jaccard's, with the rows of a rule or of an earlier suggestion
MIN_VOTED = 5  # rows, from which the votes can speak against a condition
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
    is_open &= ~_is_opposed(candidates, sample, beliefs)[own] & ~_is_stop_words(candidates)
    if only is not None:
        is_open &= classes == only
    for cast in sample.votes.T:
        for position in np.unique(cast[cast >= 0]):
            is_open &= ~_repeats(candidates, cast == position)

    worth = np.where(has_vote.any(axis=1), COVERED_WORTH, 1)[:, None] * ~has_vote
    class_rows = has_vote.sum(axis=0) + float(FEW_ROWS)
    while is_open.any():
        scores = precision[own] ** PRECISION_POWER * candidates.total(worth)[own] / class_rows[classes]
        is_good = is_open & (precision[own] > GOOD_PRECISION)
        best = int(np.where(is_good if is_good.any() else is_open, scores, -1).argmax())
        vote = int(classes[best])
        yield candidates.conditions[best], vote
        fires = _mask(candidates, best)
        class_rows[vote] += worth[fires, vote].sum()
        worth[fires] *= SUGGESTED_WORTH
        is_open &= ~_repeats(candidates, fires)


def leads(candidates: Candidates, sample: Sample, beliefs: Beliefs) -> list[Condition]:
    """Terms that mark a topic among the uncovered rows, and that point to no class. A person may know theirs."""
    uncovered = sample.votes.max(axis=1, initial=-1) < 0
    rows = candidates.total(uncovered)
    # The mean likeness of two of a term's rows. It is near 0 for a word that is found everywhere.
    squared_length = (candidates.total(beliefs.topics) ** 2).sum(axis=1)
    likeness = (squared_length - candidates.sizes) / (candidates.sizes * (candidates.sizes - 1.0))
    scores = rows * likeness.clip(0) ** 2
    is_open = np.array([bool(each.term) for each in candidates.conditions]) & ~_is_stop_words(candidates)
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


def _is_opposed(candidates: Candidates, sample: Sample, beliefs: Beliefs) -> np.ndarray:
    """(conditions, classes): whether the votes give its rows that class no more often than any rows, nor does gold."""
    classes = np.arange(beliefs.by_row.shape[1])
    is_voted = plain_vote(sample.votes, "ignore", enough=0, classes=len(classes))[:, None] == classes
    agreeing = candidates.total(is_voted)
    voted = agreeing.sum(axis=1, keepdims=True)
    chance = is_voted.sum(axis=0) / max(is_voted.sum(), 1)
    can_tell = (voted >= MIN_VOTED) & (is_voted.sum(axis=0) >= FEWEST_SEEDS) & (chance < 1)
    return can_tell & (agreeing <= chance * voted) & (candidates.total(sample.gold[:, None] == classes) == 0)


def _is_stop_words(candidates: Candidates) -> np.ndarray:
    terms = [(condition.term or "").split() for condition in candidates.conditions]
    return np.array([bool(words) and ENGLISH_STOP_WORDS.issuperset(words) for words in terms])


def _mask(candidates: Candidates, place: int) -> np.ndarray:
    fires = np.zeros(candidates.holds.shape[0], bool)
    fires[candidates.rows(place)] = True
    return fires


def _repeats(candidates: Candidates, fires: np.ndarray) -> np.ndarray:
    """Which conditions are nearly the same as a rule that fires on these rows, or lie nearly within it."""
    shared = candidates.total(fires)
    either = candidates.sizes + fires.sum() - shared
    return (shared >= MAX_SIMILARITY * either) | (shared >= MAX_INSIDE * candidates.sizes)
