"""What is measured of each rule on a day."""

import numpy as np
from scipy.stats import binomtest

from labelmill.store.reported import Rule
from labelmill.store.rows import Rows

CHUNK_CELLS = 8_000_000


def describe(names: list[str], votes: np.ndarray) -> list[Rule]:
    """Polarity, coverage, overlaps and conflicts, as Snorkel's LFAnalysis defines them."""
    counts = np.zeros((4, len(names)), int)
    for part in np.array_split(votes, 1 + votes.size // CHUNK_CELLS):
        negative, positive = part == 0, part == 1
        cast = negative | positive
        shared, split = cast.sum(axis=1) > 1, negative.any(axis=1) & positive.any(axis=1)
        counts += [cells.sum(axis=0) for cells in (negative, positive, cast[shared], cast[split])]
    return [
        Rule(
            name=name,
            polarity=[label for label, count in enumerate((against, favour)) if count],
            votes=against + favour,
            coverage=(against + favour) / len(votes),
            overlaps=overlapping / len(votes),
            conflicts=conflicting / len(votes),
        )
        for name, (against, favour, overlapping, conflicting) in zip(names, counts.T.tolist(), strict=True)
    ]


def add_gold(rules: list[Rule], gold: Rows) -> None:
    """Accuracy on the window's gold, with a 90% Wilson interval."""
    for rule, votes in zip(rules, gold.votes([rule.name for rule in rules]).T, strict=True):
        if cast := int((votes >= 0).sum()):
            right, says_positive, base_rate = (
                int((votes == gold.gold).sum()),
                (votes == 1).sum() / cast,
                gold.gold.mean(),
            )
            rule.gold_votes, rule.gold_accuracy = cast, right / cast
            rule.gold_low, rule.gold_high = map(float, binomtest(right, cast).proportion_ci(0.9, "wilson"))
            rule.gold_chance = float(says_positive * base_rate + (1 - says_positive) * (1 - base_rate))


def agreement(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair of rules: the rows on which both vote, those on which they agree, and their correlation.

    Two one-class rules agree always or never, so only the correlation of +1, 0 and -1 tells them apart.
    """
    cast, signed = (votes >= 0).astype(np.float32), (votes == 1).astype(np.float32) - (votes == 0)
    both, product, mean = cast.T @ cast, signed.T @ signed, signed.mean(axis=0)
    covariance = product / len(votes) - np.outer(mean, mean)
    deviation = np.sqrt(np.maximum(np.diagonal(covariance), 1e-12))
    return both.astype(int), ((both + product) / 2).astype(int), covariance / np.outer(deviation, deviation)
