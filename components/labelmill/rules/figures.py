"""What is measured of each rule on a day."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from labelmill.store.labels import Purpose
from labelmill.store.reported import Rule
from labelmill.store.window import Window

CHUNK_CELLS = 8_000_000
MIN_FOR_BASE_RATE = 30


def describe(names: list[str], votes: np.ndarray) -> list[Rule]:
    """Polarity, coverage, overlaps and conflicts, as Snorkel's LFAnalysis defines them."""
    negatives, positives, overlaps, conflicts = np.zeros((4, len(names)), int)
    for part in np.array_split(votes, 1 + votes.size // CHUNK_CELLS):
        negative = part == 0
        positive = part == 1
        cast = negative | positive
        negatives += negative.sum(axis=0)
        positives += positive.sum(axis=0)
        overlaps += cast[cast.sum(axis=1) > 1].sum(axis=0)
        conflicts += cast[negative.any(axis=1) & positive.any(axis=1)].sum(axis=0)
    rules = []
    for place, name in enumerate(names):
        by_class = [int(negatives[place]), int(positives[place])]
        rule = Rule(
            name=name,
            polarity=[label for label, count in enumerate(by_class) if count],
            votes=sum(by_class),
            coverage=sum(by_class) / len(votes),
            overlaps=overlaps[place] / len(votes),
            conflicts=conflicts[place] / len(votes),
        )
        rules.append(rule)
    return rules


def add_gold(rules: list[Rule], window: Window) -> None:
    """Accuracy on gold, with a 90% Wilson interval. Older gold counts if none has arrived in the window.

    Labels that were picked for a rule count for that rule alone. Those from a file of one class count for none.
    """
    gold = window.gold
    labels = window.labels
    fair = ~labels.for_a_rule & (labels.purpose != Purpose.ONE_CLASS)
    if (fair & window.is_recent).any():
        fair &= window.is_recent
    base_rate = float(gold.gold[fair].mean()) if len(np.unique(gold.gold[fair])) == 2 else None
    if base_rate is None:
        fair[:] = False
    for rule, votes in zip(rules, gold.votes([rule.name for rule in rules]).T, strict=True):
        own = labels.purpose == Purpose.RULE + rule.name
        counted = (fair | own) & (votes >= 0)
        if not counted.any():
            continue
        rule.gold_votes = int(counted.sum())
        right = int((votes == gold.gold)[counted].sum())
        interval = binomtest(right, rule.gold_votes).proportion_ci(0.9, "wilson")
        rule.gold_accuracy = right / rule.gold_votes
        rule.gold_low = float(interval.low)
        rule.gold_high = float(interval.high)
        rate = base_rate if fair.sum() >= MIN_FOR_BASE_RATE or not own.any() else None
        if rate is None and len(rule.polarity) == 2:  # its own rows hold both classes
            rate = float(gold.gold[counted].mean())
        if rate is not None:
            positive_share = float((votes[counted] == 1).mean())
            rule.gold_chance = positive_share * rate + (1 - positive_share) * (1 - rate)


class Agreement(NamedTuple):
    """Each of shape (rules, rules)."""

    both: np.ndarray  # the rows on which both rules vote
    same: np.ndarray  # those on which they agree
    correlation: np.ndarray  # of their votes as +1, 0 and -1


def agreement(votes: np.ndarray) -> Agreement:
    """Two one-class rules agree always or never, so only their correlation tells them apart."""
    cast = (votes >= 0).astype(np.float32)
    signed = (votes == 1).astype(np.float32) - (votes == 0)
    both = cast.T @ cast
    same_less_opposed = signed.T @ signed
    mean = signed.mean(axis=0)
    covariance = same_less_opposed / len(votes) - np.outer(mean, mean)
    deviation = np.sqrt(np.maximum(np.diagonal(covariance), 1e-12))
    return Agreement(
        both=both.astype(int),
        same=((both + same_less_opposed) / 2).astype(int),
        correlation=covariance / np.outer(deviation, deviation),
    )
