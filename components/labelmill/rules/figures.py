"""What is measured of each rule on a day."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from labelmill.config.classes import MAX_CLASSES
from labelmill.metrics.shares import wilson_interval
from labelmill.store.evaluation import MIN_GOLD
from labelmill.store.labels import Purpose
from labelmill.store.reported import Rule
from labelmill.store.vote_file import Entries
from labelmill.store.window import Window

CHUNK_CELLS = 2_000_000
CONFIDENCE = 0.9
MIN_FOR_BASE_RATE = 30
MOSTLY = 0.5


def describe(names: list[str], votes: np.ndarray) -> list[Rule]:
    """Polarity, coverage, overlaps and conflicts, as Snorkel's LFAnalysis defines them."""

    def entries() -> Iterator[Entries]:
        step = max(1, CHUNK_CELLS // max(len(names), 1))
        for start in range(0, len(votes), step):
            rows, sources = np.nonzero(votes[start : start + step] >= 0)
            yield Entries(start + rows, sources, votes[start + rows, sources])

    return describe_entries(names, len(votes), entries)


def describe_entries(names: list[str], rows: int, entries: Callable[[], Iterable[Entries]]) -> list[Rule]:
    """As `describe`, of the votes that were cast on this many rows. They are gone through twice."""
    counts = np.zeros((len(names), MAX_CLASSES), int)
    voters = np.zeros(rows, np.int16)
    lowest = np.full(rows, MAX_CLASSES, np.int8)
    highest = np.full(rows, -1, np.int8)
    for row, source, label in entries():
        np.add.at(counts.reshape(-1), source.astype(int) * MAX_CLASSES + label, 1)
        np.add.at(voters, row, np.int16(1))
        np.minimum.at(lowest, row, label)
        np.maximum.at(highest, row, label)
    overlaps, conflicts = np.zeros((2, len(names)), int)
    for row, source, _ in entries():
        overlaps += np.bincount(source[voters[row] > 1], minlength=len(names))
        conflicts += np.bincount(source[lowest[row] < highest[row]], minlength=len(names))
    return [
        Rule(
            name=name,
            polarity=np.flatnonzero(counts[place]).tolist(),
            votes=int(counts[place].sum()),
            coverage=counts[place].sum() / rows,
            overlaps=overlaps[place] / rows,
            conflicts=conflicts[place] / rows,
        )
        for place, name in enumerate(names)
    ]


def add_gold(rules: list[Rule], window: Window) -> None:
    """Accuracy on a window's gold. Older gold counts if none has arrived in the window."""
    votes = window.gold.votes([rule.name for rule in rules])
    add_accuracy(rules, votes, window.gold.gold, window.labels.purpose, window.classes, window.is_recent)


def add_accuracy(
    rules: list[Rule],
    all_votes: np.ndarray,
    gold: np.ndarray,
    purposes: np.ndarray,
    names: list[str],
    is_recent: np.ndarray | bool = True,
) -> None:
    """Accuracy on some labelled rows, with a 90% Wilson interval. `names` are the classes'.

    Labels that were picked for a rule count for that rule alone. Those from a file of one class count for none.
    """
    fair = ~np.strings.startswith(purposes.astype(str), Purpose.RULE) & (purposes != Purpose.ONE_CLASS)
    if (fair & is_recent).any():
        fair &= is_recent
    classes = len(names) or 2
    base_rates = _shares(gold[fair], classes) if len(np.unique(gold[fair])) > 1 else None
    if base_rates is None:
        fair[:] = False
    for rule, votes in zip(rules, all_votes.T, strict=True):
        own = purposes == Purpose.RULE + rule.name
        counted = (fair | own) & (votes >= 0)
        if not counted.any():
            continue
        rule.gold_votes = int(counted.sum())
        right = int((votes == gold)[counted].sum())
        rule.gold_accuracy = right / rule.gold_votes
        rule.gold_low, rule.gold_high = wilson_interval(right, rule.gold_votes, CONFIDENCE)
        rates = base_rates if fair.sum() >= MIN_FOR_BASE_RATE or not own.any() else None
        if rates is None and len(rule.polarity) > 1:  # its own rows hold several classes
            rates = _shares(gold[counted], classes)
        # Gold that leaves out a rule's classes would make any rule look wrong.
        is_left_out = classes > 2 and not own.any() and np.isin(gold[fair], votes[counted]).sum() < MIN_GOLD
        if rates is None or is_left_out:
            continue
        rule.gold_chance = float(_shares(votes[counted], classes) @ rates)
        if classes > 2 and len(rule.polarity) == 1:
            found = _class_found(gold[counted], rates)
            if found is not None and found not in rule.polarity:
                rule.gold_instead = names[found]


def _shares(labels: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(labels, minlength=classes) / len(labels)


def _class_found(labels: np.ndarray, base_rates: np.ndarray) -> int | None:
    """The class that most of a rule's rows have, if that is far more than random rows would."""
    label = int(np.bincount(labels).argmax())
    share, _ = wilson_interval(int((labels == label).sum()), len(labels), 0.99)
    return label if share > max(MOSTLY, base_rates[label]) else None


class Agreement(NamedTuple):
    """Each of shape (rules, rules)."""

    both: np.ndarray  # the rows on which both rules vote
    same: np.ndarray  # those on which they agree
    correlation: np.ndarray  # of their votes as one-hot vectors less their mean; for two classes, as +1, 0 and -1


def agreement(votes: np.ndarray, classes: int = 2) -> Agreement:
    """Two one-class rules agree always or never, so only their correlation tells them apart."""
    cast = (votes >= 0).astype(np.float32)
    both = cast.T @ cast
    same = np.zeros_like(both)
    shares = np.zeros((classes, votes.shape[1]))
    for label in range(classes):
        is_for = votes == label
        shares[label] = is_for.mean(axis=0)
        voted = is_for[is_for.any(axis=1)].astype(np.float32)
        same += voted.T @ voted
    means = shares - shares.mean(axis=0)
    covariance = (same - both / classes) / len(votes) - means.T @ means
    deviation = np.sqrt(np.maximum(np.diagonal(covariance), 1e-12))
    return Agreement(both.astype(int), same.astype(int), correlation=covariance / np.outer(deviation, deviation))
