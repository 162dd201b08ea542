"""How far to trust each source's votes for each class.

SDM's Eq. 8 rewards a source for being easy to fit, and any rule on the features is. Here a source is judged only by
the other sources: by their votes on its rows, and by their votes on rows with like features.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelmill_models.consensus import tally
from labelmill_models.inputs import Features, Labels
from labelmill_models.nn.penalties import Ridge
from labelmill_models.sdm.grouping import families, spread
from labelmill_models.sdm.probe import Probe, Smoother

SAMPLE_ROWS = 40_000
SAMPLE_CELLS = 8_000_000
PANELS = 16  # beyond this many, sources are left out in groups
ROUNDS = 2
DIRECT = 0.5
PRIOR_SPREAD = 0.5  # how far a source's agreement is expected to be from the typical one, as a share of it
SLIGHT = 0.2  # agreement of this share of the typical one has its weight halved
UNCONFIRMED = 0.15  # the share of a source's variance, explained by the features alone, that halves its weight
PRIOR_GOLD = 50  # the votes on gold rows that it takes to outweigh the other sources
FLOOR = 0.01
BROAD = 1
RULE_VARIANCE = 0.01
WITHIN = 0.1
DESIGN_EFFECT = 60


@dataclass(frozen=True, kw_only=True)
class Trust:
    weights: np.ndarray  # (classes, sources): what a vote counts for; a typical one is 1
    quality: np.ndarray  # (sources,), summing to 1
    family: np.ndarray  # (sources,): near-copies share a number
    agreement: np.ndarray  # (2, sources): over all of a source's votes, and its standard error
    balance: float  # the share of the votes' weight that comes from rules which pick their rows by the features
    ridge: Ridge  # the penalties under which the sources best predict each other


class Agreement(NamedTuple):
    """1 less the rate of conflict on the rows of a source's votes for a class, over that rate on all rows.

    It is 1 for votes that are never contradicted, and 0 for random ones. The arrays are (classes, sources).
    """

    mean: np.ndarray
    variance: np.ndarray  # of that mean


def assess(features: Features, labels: Labels, unvoted: str = "ignore") -> Trust:
    rows = _sample(labels)
    votes = labels.votes[rows]
    sample = features[rows]
    counts = _count(votes, labels.classes)
    family, copies, mirrors = families(votes, labels.classes)
    volume = counts / copies
    panel = spread(family, volume.sum(axis=0), PANELS)
    smoother = Smoother(sample)

    cast = (votes >= 0).astype(np.float32)[:, :, None]
    explained = _r2(cast, smoother.predict(cast))
    is_rule = explained / (explained + RULE_VARIANCE)
    usual = np.array([np.quantile(row, .5, weights=(row > 0) / copies, method="inverted_cdf") if row.any() else 1 for row in counts])[:, None]
    prior = np.minimum(1, BROAD * usual / np.maximum(counts, 1e-9)) * is_rule

    weights = np.ones(counts.shape)
    for _ in range(ROUNDS):
        by_panel = tally(votes, (weights + 1e-4) / copies, panel)
        unconfirmed = _unconfirmed(_margins(by_panel), smoother)[panel]
        conflict = _conflict(by_panel, unvoted)
        agreement = _agreement(votes, panel, DIRECT * conflict + (1 - DIRECT) * smoother.predict(conflict))
        weights = _weights(agreement._replace(variance=agreement.variance * (1 + DESIGN_EFFECT * prior)), volume)
        overall = _over_classes(agreement, counts)[0]
        weights *= ~(mirrors & (overall > overall[:, None])).any(axis=1)
    weights = _with_gold(weights, votes, labels.gold[rows], volume)
    discount = UNCONFIRMED / (UNCONFIRMED + unconfirmed)
    weights = (_relative(weights * discount, volume) + FLOOR) / copies

    quality = np.average(weights, axis=0, weights=np.minimum(counts, 10) + 1e-9) * (counts.any(axis=0) + 1e-3)
    return Trust(
        weights=weights.astype(np.float32),
        quality=quality / quality.sum(),
        family=family,
        agreement=_over_classes(agreement, counts),
        balance=0.0 if unvoted == "negative" else float(np.average(is_rule, weights=(weights * counts).sum(axis=0) + 1e-12)),
        ridge=Probe(sample).best_ridge(_margins(tally(votes, weights, panel)), rows_in_all=len(features)),
    )


def _sample(labels: Labels) -> np.ndarray:
    rows, sources = labels.votes.shape
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // max(sources // 2, PANELS * labels.classes))
    if rows <= size:
        return np.arange(rows)
    drawn = np.random.default_rng(0).choice(rows, size, replace=False)
    return np.union1d(drawn, np.flatnonzero(labels.gold >= 0)[: size // 10])


def _count(votes: np.ndarray, classes: int) -> np.ndarray:
    return np.array([(votes == label).sum(axis=0) for label in range(classes)])


def _conflict(by_panel: np.ndarray, unvoted: str) -> np.ndarray:
    """(rows, panels, classes): the weight of the other panels' votes for the other classes."""
    others = np.maximum(by_panel.sum(axis=1, keepdims=True) - by_panel, 0)
    if unvoted == "negative":
        others[:, :, 0] += np.maximum(1 - others.sum(axis=2), 0)
    return others.sum(axis=2, keepdims=True) - others


def _agreement(votes: np.ndarray, panel: np.ndarray, conflict: np.ndarray) -> Agreement:
    classes = conflict.shape[2]
    usual = conflict.mean(axis=0, dtype=np.float64)
    relative = (1 - conflict / np.maximum(usual, 1e-6)) * (usual > 1e-6)
    rows, sources = np.nonzero(votes >= 0)
    labels = votes[rows, sources]
    totals = np.zeros((classes, votes.shape[1]))
    np.add.at(totals, (labels, sources), relative[rows, panel[sources], labels])
    counts = _count(votes, classes)
    variance = np.where(usual > 1e-6, relative.var(axis=0), np.inf)[panel].T
    return Agreement(
        mean=totals / np.maximum(counts, 1),
        variance=variance * (1 - counts / (len(votes) + 1)) / (counts + 1e-9) + 1e-12,
    )


def _weights(agreement: Agreement, volume: np.ndarray, prior=1) -> np.ndarray:
    """Agreement as a share of the typical one, drawn towards 1 where it is uncertain, and muted where it is slight."""
    typical = _typical(agreement.mean.clip(0), volume)
    excess = agreement.mean / typical - 1
    variance = agreement.variance / typical**2
    within = WITHIN * PRIOR_SPREAD**2
    precision = 1 / (within + variance)
    of_source = (excess * precision).sum(axis=0) / (precision.sum(axis=0) + 1 / (PRIOR_SPREAD**2 - within + 1e-9))
    relative = (1 + of_source + within * precision * (excess - of_source)).clip(0)
    return _relative(relative**3 / (relative**2 + SLIGHT**2), volume)


def _with_gold(weights: np.ndarray, votes: np.ndarray, gold: np.ndarray, volume: np.ndarray) -> np.ndarray:
    """Agreement with the gold takes over, as it comes to cover a source's votes."""
    classes = len(weights)
    known = gold >= 0
    shares = np.bincount(gold[known], minlength=classes) / max(known.sum(), 1)
    if np.count_nonzero(shares) < 2:
        return weights
    conflict = (gold[known, None, None] != np.arange(classes)).astype(np.float32)
    on_gold = _weights(_agreement(votes[known], np.zeros(votes.shape[1], int), conflict), volume)
    # A vote for a class that is nearly always right says little, and one for a class that the gold lacks says nothing.
    evidence = _count(votes[known], classes) * (2 * (1 - shares) * (shares > 0))[:, None]
    return weights + evidence / (evidence + PRIOR_GOLD) * (on_gold - weights)


def _margins(by_panel: np.ndarray) -> np.ndarray:
    """(rows, panels, outputs): each panel's votes for a class, against its votes for the rest."""
    margins = by_panel - by_panel.mean(axis=2, keepdims=True)
    return 2 * margins[:, :, 1:] if margins.shape[2] == 2 else margins


def _unconfirmed(margins: np.ndarray, smoother: Smoother) -> np.ndarray:
    """For each panel. A model averages random errors away, but it learns the errors that follow the features."""
    own = smoother.predict(margins)
    others = own.sum(axis=1, keepdims=True) - own
    return np.maximum(_r2(margins, own) - _r2(margins, others), 0)


def _over_classes(agreement: Agreement, counts: np.ndarray) -> np.ndarray:
    precision = 1 / agreement.variance * (counts > 0)
    total = precision.sum(axis=0) + 1e-6
    return np.array([(agreement.mean * precision).sum(axis=0) / total, total**-0.5])


def _r2(values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For each panel, and 0 if the correlation is negative."""
    values = values - values.mean(axis=0)
    predicted = predicted - predicted.mean(axis=0)
    lengths = np.sqrt(np.einsum("rpo,rpo->p", values, values) * np.einsum("rpo,rpo->p", predicted, predicted))
    return (np.einsum("rpo,rpo->p", values, predicted) / np.maximum(lengths, 1e-12)).clip(0) ** 2


def _typical(values: np.ndarray, volume: np.ndarray) -> np.ndarray:
    """The value of the votes that carry most of the weight."""
    load = values * volume
    total = np.maximum(load.sum(axis=1, keepdims=True), 1e-12)
    return np.maximum((values * load).sum(axis=1, keepdims=True) / total, 1e-6)


def _relative(values: np.ndarray, volume: np.ndarray) -> np.ndarray:
    return values / _typical(values, volume)
