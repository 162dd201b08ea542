"""What is measured of each rule on a day."""

import numpy as np
import scipy.sparse as sp
from scipy.stats import binomtest

from labelmill.denoising import Denoiser
from labelmill.report.records import Rule
from labelmill.window import Rows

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


def add_estimates(rules: list[Rule], denoiser: Denoiser, rows: Rows) -> None:
    """A rule's estimated accuracy is how often the model and the unrelated rules, together, side with it."""
    votes, scores = rows.votes(denoiser.sources), denoiser.scores(rows)
    favour, total = denoiser.tally(votes)
    family = np.array([denoiser.learned[name].family for name in denoiser.sources])
    for rule in rules:
        place = denoiser.sources.index(rule.name)
        rule.weight, cast = denoiser.shares[rule.name], np.flatnonzero(votes[:, place] >= 0)
        if len(cast):
            own_favour, own_total = denoiser.tally(np.where(family == family[place], votes[cast], -1))
            verdict = denoiser.blend(favour[cast] - own_favour, total[cast] - own_total, scores[cast]) > 0.5
            rule.estimated_accuracy = float((verdict == votes[cast, place]).mean())


def agreement(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of rules, the rows on which both vote, and on how many of those they agree."""
    negative, positive = (sp.csr_array(votes == label, dtype=np.float32) for label in (0, 1))
    same, opposed = (negative.T @ negative + positive.T @ positive).toarray(), (negative.T @ positive).toarray()
    return (same + opposed + opposed.T).astype(int), same.astype(int)
