"""Checks a day's votes against what they used to agree with: the deployed model's scores, or the other sources."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from labelmill.metrics.majority import plain_vote, vote_counts
from labelmill.steps.validate.agreement import Agreement, by_pair, overall, within_days
from labelmill.store.classes import ClassMap
from labelmill.store.day import Day
from labelmill.store.keys import set_aside
from labelmill.store.rows import Rows
from labelmill.store.verdict import COLLAPSED, INVERTED, Finding, block
from labelmill_serving import Scorer

INVERTED_AUC = 0.45
SIGNAL_FLOOR = 0.25  # of the usual AUC's lead over 0.5
SAMPLE = 20_000
MODEL = "the deployed model's scores"


class _Swap(NamedTuple):
    """The pair of classes on which some votes most clearly oppose what they agreed with."""

    pair: tuple[int, int]
    seen: float
    usual: float
    at_most: float  # what `seen` could be, but for chance

    def finding(self, source: str | None, judge: str, classes: list[str]) -> Finding:
        who = "The votes look" if source is None else f"Source {source!r} looks"
        first, second = self.pair
        what = f"to have {classes[first]!r} and {classes[second]!r} swapped" if len(classes) > 2 else "inverted"
        message = (
            f"{who} {what}: their AUC against {judge} is {self.seen:.2f}, and was "
            f"{self.usual:.2f} on earlier days; the limit is {INVERTED_AUC}."
        )
        return block(INVERTED, source, message)


@dataclass(frozen=True)
class _Samples:
    """Rows of the day and of the earlier days, and the sources that vote on both."""

    sources: list[str]
    now: Rows
    past: Rows

    @classmethod
    def of(cls, day: Day, earlier: list[Day]) -> "_Samples":
        sources = [
            name
            for name, tally in day.summary.sources.items()
            if tally.total and any(other.coverage(name).hits for other in earlier)
        ]
        return cls(sources, Rows.of([day]).sample(SAMPLE), Rows.of(earlier).sample(SAMPLE))

    @cached_property
    def days(self) -> np.ndarray:
        """Which of the earlier days each of their rows is on."""
        return np.repeat(np.arange(len(self.past.parts)), [len(rows) for _, rows in self.past.parts])


def _swap(seen: Agreement, usual: Callable[[], Agreement]) -> _Swap | None:
    """Both are by pair. What is `usual` is only worked out if a pair looks swapped."""
    at_most = seen.auc + seen.margin
    if at_most.min() >= INVERTED_AUC:
        return None
    before = usual()
    at_most[before.auc - before.margin <= 0.5] = np.inf
    first, second = map(int, np.unravel_index(at_most.argmin(), at_most.shape))
    pair = (first, second)
    return _Swap(pair, seen.auc[pair], before.auc[pair], at_most[pair]) if at_most[pair] < INVERTED_AUC else None


def check_against_model(
    day: Day, earlier: list[Day], scorer: Scorer, known: list[str], unvoted: str, classes: ClassMap
) -> list[Finding]:
    """Votes that used to agree with the deployed model must not now oppose it, or be unrelated to it.

    Only the sources that vote both now and then are compared, and the overall vote only counts those that the model
    has `known` from the first of the earlier days. What a new or a lost source does is the gate's concern, and so is
    a class that the model lacks.
    """
    samples = _Samples.of(day, earlier)
    sources = samples.sources
    places = classes.places(scorer.classes)
    if not sources:
        return []
    established = [name in known and name in earlier[0].summary.sources for name in sources]

    def scored(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The overall vote and each source's, as columns, and the model's score for each class."""
        votes = rows.votes(sources)
        votes = np.column_stack([plain_vote(votes[:, established], unvoted, classes=classes.count), votes])
        return np.where(np.isin(votes, places), votes, -1), _by_class(rows.scores(scorer), places, classes.count)

    votes, scores = scored(samples.now)
    old_votes, old_scores = scored(samples.past)
    findings = []
    for name, cast, old in zip([None, *sources], votes.T, old_votes.T, strict=True):
        if swap := _swap(by_pair(cast, scores), partial(within_days, by_pair, samples.days, old, old_scores)):
            findings.append(swap.finding(name, MODEL, classes.names))
    if findings:
        return findings

    # The model fits the rows that it trained on too well for them to say what is usual.
    usual = within_days(overall, samples.days, np.where(set_aside(samples.past.keys), old_votes[:, 0], -1), old_scores)
    seen = overall(votes[:, 0], scores)
    limit = 0.5 + SIGNAL_FLOOR * (usual.auc - 0.5)
    if usual.auc - usual.margin > 0.5 and seen.auc + seen.margin / 2 < limit:
        message = (
            f"The votes no longer follow the features: their AUC against {MODEL} is {seen.auc:.2f}, "
            f"and was {usual.auc:.2f} on earlier days; the limit is {limit:.2f}. Are the ids aligned?"
        )
        return [block(COLLAPSED, None, message)]
    return []


def check_against_each_other(day: Day, earlier: list[Day], classes: ClassMap) -> list[Finding]:
    """A source that used to agree with the others must not now oppose them. It needs no model.

    One that does makes the others seem to as well, so only the clearest is named.
    """
    samples = _Samples.of(day, earlier)
    votes = samples.now.votes(samples.sources)
    old_votes = samples.past.votes(samples.sources)
    counts = vote_counts(votes, classes.count)
    old_counts = vote_counts(old_votes, classes.count)

    def usual(old: np.ndarray) -> Agreement:
        rows, shares = _others_shares(old, old_counts)
        return within_days(by_pair, samples.days[rows], old[rows], shares)

    swaps = {}
    for name, cast, old in zip(samples.sources, votes.T, old_votes.T, strict=True):
        rows, shares = _others_shares(cast, counts)
        swaps[name] = _swap(by_pair(cast[rows], shares), partial(usual, old))
    found = [(swap.at_most, name, swap) for name, swap in swaps.items() if swap]
    if not found:
        return []
    _, name, swap = min(found)
    return [swap.finding(name, "the other sources' votes", classes.names)]


def _others_shares(cast: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows on which a source and some other both vote, and each class's share of the others' votes there."""
    rows = np.flatnonzero(cast >= 0)
    others = counts[rows]
    others[np.arange(len(rows)), cast[rows]] -= 1
    total = others.sum(axis=1)
    return rows[total > 0], others[total > 0] / total[total > 0, None]


def _by_class(scores: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    """A model's scores as (rows, classes), with each of its classes at its place now."""
    own = np.column_stack([1 - scores.astype(float), scores]) if scores.ndim == 1 else scores
    return own @ (places[:, None] == np.arange(count))
