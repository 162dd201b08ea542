"""How far to trust each source, judged by what the other sources and the features say of the rows it votes on.

SDM's Eq. 8 rewards a source for being easy to fit, and any rule on the features is. Here a source is never
its own witness: it is compared with a probe that learned the other sources' votes, on rows that the probe
did not see, and with those votes themselves. Near-copies count as one source.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from labelmill_models.inputs import Features
from labelmill_models.nn.penalties import Ridge
from labelmill_models.sdm.probe import Probe

SAMPLE_ROWS, SAMPLE_CELLS = 40_000, 20_000_000
COPY_CORRELATION = 0.8
PANELS = 16  # beyond this many, sources are left out in groups
ROUNDS = 3
DIRECT_SHARE = 0.25  # of the witness is the other sources' votes; the rest is the probe
PRIOR_VOTES = 10  # a source with few votes is taken to be average
PRIOR_GOLD = 50  # gold labels, of balanced classes, that it takes to outweigh the witness
FLOOR = 0.01
MAX_PENALTY = 0.7  # for each row
QUIRK = 0.04
CERTAINTY = 3.0
CHATTER = 1.25  # times its coverage: the share of typical evidence at which a one-class rule's weight is halved
PENALTIES = np.array([0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000])  # times the features' total variance


@dataclass(frozen=True)
class Trust:
    weights: np.ndarray  # (2, sources): what a negative and a positive vote count for; a typical one is 1
    quality: np.ndarray  # one figure for each source, summing to 1
    family: np.ndarray  # near-copies share a number
    lean: np.ndarray  # (2, sources): how far the witness bears a source's votes out, and its standard error
    ridge: Ridge  # the penalties under which the sources best predict each other


def assess(features: Features, votes: np.ndarray, gold: np.ndarray) -> Trust:
    used = np.array([(votes == label).sum(axis=0) for label in (0, 1)])
    rows = _sample(gold, votes.shape[1])
    probe, gold = Probe(features[rows]), gold[rows]
    cast = np.array([votes[rows] == label for label in (0, 1)], np.float32)
    family, copies = _families(cast[1] - cast[0])
    panel = spread(family, used.sum(axis=0) / copies, PANELS)
    members = np.eye(panel.max() + 1, dtype=np.float32)[panel]

    def tallies(weights: np.ndarray) -> np.ndarray:
        return cast @ ((weights / copies)[:, :, None].astype(np.float32) * members)

    against, favour = tallies(np.ones(used.shape))
    opinions, unit = favour - against, max(probe.variance, 1)
    ridge = Ridge(30 * unit, probe.bag_penalty(opinions.sum(axis=1), 30 * unit))
    fitted = first = None
    for _ in range(ROUNDS):
        predicted = _foretell(probe, features, against, favour, ridge)
        witness = _standard((1 - DIRECT_SHARE) * predicted + DIRECT_SHARE * _standard(_others(opinions)))
        first = witness if first is None else first
        if not features.widths[0]:  # keyword rules are thin witnesses, and reweighing them alone lets a clique win
            witness = _standard(first + witness)
        weights = _evidence(cast, witness[:, panel])
        against, favour = tallies(weights + 1e-4)
        doubt = 1 / (1 + (_correlation(favour - against, witness).clip(0) * len(rows) ** 0.5 / CERTAINTY) ** 4)
        # With one source, or none that bear each other out, there is nothing to tell them apart by.
        weights += doubt.min() * (max(weights.max(), 0.1) - weights)
        if fitted is None:  # not before now, when a rule and its mirror image no longer cancel
            fitted = _correlation(favour - against, probe.predict(favour - against, Ridge(unit))).clip(0) ** 2
        quirk = (fitted - _correlation(favour - against, predicted).clip(0) ** 2).clip(0)
        discount = QUIRK / (QUIRK + quirk + doubt * (quirk.max() - quirk))[panel]
        against, favour = tallies(weights * discount + 1e-4)
        opinions = favour - against
    if len(np.unique(gold[gold >= 0])) == 2:
        known = cast[:, gold >= 0]
        worth = known.sum(axis=1) * 2 * min((gold == 0).sum(), (gold == 1).sum()) / known.shape[1]
        share = worth / (worth + PRIOR_GOLD)
        weights += share * (_evidence(known, _standard(gold[gold >= 0, None].astype(np.float32))) - weights)

    weights = _without_chatter(weights, used / len(votes)) * discount
    dense = _best_penalty(probe, opinions)
    ridge = Ridge(min(dense / len(rows), MAX_PENALTY) * len(votes), probe.bag_penalty(opinions.sum(axis=1), dense))
    typical = _typical(weights, used / copies)
    weights = (np.where(typical > 0, weights / np.maximum(typical, 1e-12), 1) + FLOOR) / copies
    counted = np.minimum(used, PRIOR_VOTES)
    quality = (weights * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
    return Trust(
        weights.astype(np.float32), quality / quality.sum(), family, _lean(cast[1] - cast[0], witness[:, panel]), ridge
    )


def spread(family: np.ndarray, load: np.ndarray, most: int) -> np.ndarray:
    """Deal whole families into at most `most` groups of like load, and return each source's group.

    >>> spread(np.array([0, 1, 1, 2]), np.array([5.0, 1.0, 1.0, 2.0]), 2).tolist()
    [0, 1, 1, 1]
    """
    loads = np.bincount(family, load)
    totals, group = np.zeros(max(1, min(most, int(np.count_nonzero(loads))))), np.zeros(len(loads), int)
    for number in np.argsort(-loads, kind="stable"):
        group[number] = totals.argmin()
        totals[group[number]] += loads[number]
    return group[family]


def _sample(gold: np.ndarray, sources: int) -> np.ndarray:
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // sources)
    if len(gold) <= size:
        return np.arange(len(gold))
    generator = np.random.default_rng(0)
    return np.union1d(generator.choice(len(gold), size, replace=False), np.flatnonzero(gold >= 0)[: size // 10])


def _families(signed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each source's family, which its mirror image joins too, and how many copies of it there are."""
    standard = _standard(signed)
    correlation = standard.T @ standard / len(signed)
    family = connected_components(np.abs(correlation) > COPY_CORRELATION, directed=False)[1]
    return family, np.maximum((correlation > COPY_CORRELATION).sum(axis=1), 1)


def _foretell(probe: Probe, features: Features, against: np.ndarray, favour: np.ndarray, ridge: Ridge) -> np.ndarray:
    """For each panel, what the features say once they have learned the other panels' votes."""
    if features.widths[0]:
        return _standard(_others(probe.predict(favour - against, ridge)))
    # Keyword rules for one class seldom fire together, so the others' silence is no evidence against one.
    said = _others(favour + against)
    heard = said / (said + said.mean(axis=0) / 2 + 1e-12)
    return _standard(probe.bag(_others(favour) / (said + 1e-12), heard, ridge.bag))


def _evidence(cast: np.ndarray, witness: np.ndarray) -> np.ndarray:
    """How far the witness leans each vote's way, in standard deviations, and 0 if it leans against."""
    counts = cast.sum(axis=1)
    leaning = (cast * witness).sum(axis=1) * np.array([[-1], [1]])
    # A one-class rule is judged by the gap between the rows where it fires and the rest.
    leaning /= np.where(counts.min(axis=0) == 0, np.maximum(1 - counts.sum(axis=0) / cast.shape[1], 0.05), 1)
    average = np.maximum(leaning, 0).sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.maximum(leaning + PRIOR_VOTES * average, 0) / (counts + PRIOR_VOTES)


def _without_chatter(weights: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Mute a one-class rule that fires often on slight evidence: wherever it is alone, its vote is the label.

    >>> _without_chatter(np.array([[0, 0, 0], [1.0, 0.2, 0.2]]), np.array([[0, 0, 0], [0.3, 0.5, 0.01]])).round(2)[1]
    array([0.99, 0.01, 0.2 ])
    """
    bar = CHATTER * _typical(weights, coverage) * coverage * (coverage.min(axis=0) == 0)
    return weights / (1 + (bar / np.maximum(weights, 1e-6)) ** 4)


def _typical(weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each class, the weight of the votes that carry most of the say."""
    mass = weights * counts
    return (weights * mass).sum(axis=1, keepdims=True) / np.maximum(mass.sum(axis=1, keepdims=True), 1e-12)


def _lean(signed: np.ndarray, witness: np.ndarray) -> np.ndarray:
    """The gap in the witness between a source's two commonest states, which is negative for a backwards one."""
    step = np.where((signed > 0).any(axis=0) & (signed < 0).any(axis=0), 2, 1) / np.maximum(signed.std(axis=0), 1e-6)
    return np.array([_correlation(signed, witness) * step, step / len(signed) ** 0.5])


def _best_penalty(probe: Probe, opinions: np.ndarray) -> float:
    """Copying a rule earns nothing here, as it would on that rule's own held-out votes."""
    candidates, centred = PENALTIES * max(probe.variance, 1), opinions - opinions.mean(axis=0)
    if opinions.shape[1] == 1:
        fits = np.array([-((probe.dense(opinions, penalty) - centred) ** 2).mean() for penalty in candidates])
        return float(candidates[fits.argmax()])
    fits = np.array([(_standard(_others(probe.dense(opinions, penalty))) * centred).mean() for penalty in candidates])
    return float(candidates[fits.argmax()])


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (_standard(first) * _standard(second)).mean(axis=0)


def _others(columns: np.ndarray) -> np.ndarray:
    return columns @ (1 - np.eye(columns.shape[1], dtype=np.float32))


def _standard(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0, dtype=np.float64).astype(np.float32)
    return centred / np.maximum(centred.std(axis=0), 1e-6)
