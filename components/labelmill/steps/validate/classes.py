"""Checks which classes each source votes for, against the earlier days. It needs no model."""

import math
from collections import defaultdict

import numpy as np

from labelmill.store.day import Day, Tally
from labelmill.store.verdict import INVERTED, Finding, block

MIN_VOTES = 20
FLIP = 0.6  # a class's share of a source's votes may move by this much
CHANCE = 1e-6


def check_classes_voted(day: Day, usual: list[Day]) -> list[Finding]:
    classes = day.summary.classes
    tallies = {
        name: (today, sum((other.summary.sources.get(name, Tally()) for other in usual), Tally()))
        for name, today in day.summary.sources.items()
    }
    findings = [finding for name, pair in tallies.items() if (finding := _check_shares(name, *pair, classes))]
    return findings + (_check_one_class_sources(tallies, classes) if classes else [])


def _check_shares(name: str, today: Tally, usual: Tally, classes: list[str]) -> Finding | None:
    if min(today.total, usual.total) < MIN_VOTES:
        return None
    shares = today.counts(len(classes)) / today.total
    usual_shares = usual.counts(len(classes)) / usual.total
    change = shares - usual_shares
    if np.abs(change).max() <= FLIP:
        return None
    if len(classes) > 2:
        moved = int(np.abs(change).round(9).argmax())
        what = f"looks to vote {classes[change.argmax()]!r} in place of {classes[change.argmin()]!r}"
    else:
        moved = 1
        what = "looks inverted"
    label = repr(classes[moved]) if classes else "positive"
    message = (
        f"Source {name!r} {what}: {shares[moved]:.0%} of its votes are {label}, "
        f"against {usual_shares[moved]:.0%} on earlier days; the limit is a change of {100 * FLIP:.0f} points."
    )
    return block(INVERTED, name, message)


def _check_one_class_sources(tallies: dict[str, tuple[Tally, Tally]], classes: list[str]) -> list[Finding]:
    """Finds the sources that only voted for one class and now only vote for another, however rare they are.

    Those that went either way between two classes are judged together, by Fisher's exact test for each.
    """
    turned = defaultdict(list)
    for name, (today, usual) in tallies.items():
        if len(today.seen) == len(usual.seen) == 1 and today.seen != usual.seen:
            turned[frozenset(today.seen + usual.seen)].append(name)
    findings = []
    for names in turned.values():
        if sum(_log_chance(*tallies[name]) for name in names) >= math.log(CHANCE):
            continue
        for name in names:
            today, usual = tallies[name]
            message = (
                f"Source {name!r} looks to vote {classes[today.seen[0]]!r} in place of {classes[usual.seen[0]]!r}: "
                f"all {today.total} of its votes are for that class, and none of its {usual.total} on earlier days was."
            )
            findings.append(block(INVERTED, name, message))
    return findings


def _log_chance(today: Tally, usual: Tally) -> float:
    """That the votes, in a random order, would fall apart by class exactly where the day starts."""
    return math.lgamma(today.total + 1) + math.lgamma(usual.total + 1) - math.lgamma(today.total + usual.total + 1)
