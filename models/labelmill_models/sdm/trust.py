"""How far to trust each source's votes for each class. `assess` runs the stages, and docs/models.md ablates them.

SDM's Eq. 8 rewards a source for being easy to fit, and any rule on the features is. Here a source is judged only by
the other sources: by their votes on its rows, and by their votes on rows with like features.
"""

from dataclasses import dataclass

import numpy as np

from labelmill_models.consensus import tally
from labelmill_models.inputs import Features, Labels
from labelmill_models.nn.penalties import Ridge
from labelmill_models.sdm.agreement import Agreement, count_votes, votes_of_others, with_gold, with_others
from labelmill_models.sdm.grouping import families, spread
from labelmill_models.sdm.probe import Probe, Smoother

SAMPLE_ROWS = 40_000
SAMPLE_CELLS = 8_000_000
PANELS = 16  # beyond this many, sources are left out in groups
ROUNDS = 2
FLOOR = 0.01  # the least weight

RULE_R2 = 0.005  # a source is half a rule if the features explain this much of where it votes
LIKE_ROWS = 0.5  # the share of the evidence that comes from rows with like features
BROAD = 0.15  # a rule is half broad if its votes for a class cover this share of the rows
USUAL_SIZE = 2.5  # a rule is broad too, as it grows past this many times the median rule's votes
DESIGN_EFFECT = 60  # this many votes of a narrow rule are as much evidence as one on a random row
SOURCE_VARIANCE = 0.225  # the prior's, of a source's agreement over the typical one
CLASS_VARIANCE = 0.025  # and of one class's, about its source's
SLIGHT = 0.2  # agreement of this share of the typical one has its weight halved
GOLD_ERRORS = 3  # gold moves a weight only if it is this many standard errors away
PRIOR_GOLD = 10  # and only by half, with this many votes on gold rows
PLENTY_GOLD = (100, 300)  # between these numbers of a source's votes on gold rows, any difference comes to count
PRIOR_UNIT = 0.5  # the agreement with gold that a vote of weight 1 is expected to have; it counts as one such vote
MIN_UNIT = 0.1
UNCONFIRMED = 0.12  # the share of a source's variance, explained by the features alone, that halves its weight


@dataclass(frozen=True, kw_only=True)
class Trust:
    weights: np.ndarray  # (classes, sources): what a vote counts for; a typical one is 1
    quality: np.ndarray  # (sources,), summing to 1
    family: np.ndarray  # (sources,): near-copies share a number
    agreement: np.ndarray  # (2, sources): over all of a source's votes, and its standard error
    balance: float  # the share of the votes' weight that comes from rules
    ridge: Ridge  # the penalties under which the sources best predict each other


class _Sample:
    """The rows that the sources are judged on, and what is known of the sources before any is judged."""

    def __init__(self, features: Features, labels: Labels) -> None:
        rows = _sampled_rows(labels)
        self.features = features[rows]
        self.votes = labels.votes[rows]
        self.gold = labels.gold[rows]
        self.smoother = Smoother(self.features)
        self.families = families(self.votes, labels.classes)
        self.counts = count_votes(self.votes, labels.classes)
        self.volume = self.counts / self.families.copies  # near-copies count once between them
        self.panel = spread(self.families.number, self.volume.sum(axis=0), PANELS)
        self.is_rule = _find_rules(self.votes, self.smoother)
        self.narrowness = 1 / (1 + (self.counts / len(rows) / BROAD) ** 6)

    def leave_out(self, sources: np.ndarray) -> None:
        """`sources` is a mask. They neither judge the others nor count as typical."""
        self.volume = self.volume * ~sources

    def by_panel(self, weights: np.ndarray) -> np.ndarray:
        """(rows, panels, classes)"""
        return tally(self.votes, (weights + 1e-4) / self.families.copies, self.panel)

    def typical(self, values: np.ndarray) -> np.ndarray:
        """For each class, the value of the votes that carry most of the weight."""
        load = values * self.volume
        total = np.maximum(load.sum(axis=1, keepdims=True), 1e-12)
        return np.maximum((values * load).sum(axis=1, keepdims=True) / total, 1e-6)


def assess(features: Features, labels: Labels, unvoted: str = "ignore", rows_in_all: int | None = None) -> Trust:
    """If these rows are a sample, `rows_in_all` is how many will be trained on."""
    sample = _Sample(features, labels)
    is_backwards = _find_backwards(sample, unvoted)
    sample.leave_out(is_backwards)
    weights = np.ones(sample.counts.shape) * ~is_backwards
    for _ in range(ROUNDS):
        by_panel = sample.by_panel(weights)
        agreement = _measure_agreement(sample, by_panel, unvoted)
        weights = _weigh(sample, _doubt_narrow_rules(sample, agreement)) * ~is_backwards
    weights = _discount_systematic_error(sample, weights, by_panel)
    weights = _let_gold_decide(sample, weights) + FLOOR

    ridge = Probe(sample.features).best_ridge(_margins(sample.by_panel(weights)), rows_in_all or len(features))
    weights /= sample.families.copies
    load = (weights * sample.counts).sum(axis=0) + 1e-12
    return Trust(
        weights=weights.astype(np.float32),
        quality=_quality(weights, sample.counts),
        family=sample.families.number,
        agreement=agreement.over_classes(),
        balance=0.0 if unvoted == "negative" else float(np.average(sample.is_rule, weights=load)),
        ridge=ridge,
    )


def _find_rules(votes: np.ndarray, smoother: Smoother) -> np.ndarray:
    """(sources,), from 0 to 1. A rule picks its rows by their features. A crowd's worker or a classifier does not."""
    cast = (votes >= 0).astype(np.float32)[:, :, None]
    explained = _r2(cast, smoother.predict(cast))
    return explained / (explained + RULE_R2)


def _find_backwards(sample: _Sample, unvoted: str) -> np.ndarray:
    """Of a source and its mirror image, one is backwards: the one that agrees less."""
    mirrors = sample.families.mirrors
    if not mirrors.any():
        return np.zeros(len(mirrors), bool)
    overall = _measure_agreement(sample, sample.by_panel(np.ones(sample.counts.shape)), unvoted).over_classes()[0]
    return (mirrors & (overall > overall[:, None])).any(axis=1)


def _measure_agreement(sample: _Sample, by_panel: np.ndarray, unvoted: str) -> Agreement:
    others = votes_of_others(by_panel, unvoted)
    others += LIKE_ROWS * (sample.smoother.predict(others) - others)
    return with_others(sample.votes, sample.panel, others, breadth=sample.is_rule * (1 - sample.narrowness))


def _doubt_narrow_rules(sample: _Sample, agreement: Agreement) -> Agreement:
    """A narrow rule's rows are all of one kind, on which the other rules may all be wrong in one way."""
    narrowness = sample.narrowness.copy()
    for label, counts in enumerate(sample.counts):
        if counts.any():
            median = np.quantile(counts, 0.5, weights=(counts > 0) / sample.families.copies, method="inverted_cdf")
            narrowness[label] /= np.maximum(counts / (USUAL_SIZE * median), 1)
    return agreement._replace(variance=agreement.variance * (1 + DESIGN_EFFECT * sample.is_rule * narrowness))


def _weigh(sample: _Sample, agreement: Agreement) -> np.ndarray:
    """Agreement over the typical one: its posterior mean under normal priors, for the source and then each class."""
    typical = sample.typical(agreement.mean.clip(0))
    excess = agreement.mean / typical - 1
    precision = 1 / (CLASS_VARIANCE + agreement.variance / typical**2)
    of_source = (excess * precision).sum(axis=0) / (precision.sum(axis=0) + 1 / SOURCE_VARIANCE)
    of_class = CLASS_VARIANCE * precision * (excess - of_source)
    relative = (1 + of_source + of_class).clip(0)
    weights = relative**3 / (relative**2 + SLIGHT**2)
    return weights / sample.typical(weights)


def _discount_systematic_error(sample: _Sample, weights: np.ndarray, by_panel: np.ndarray) -> np.ndarray:
    """A model averages random errors away, but it learns the errors that follow the features."""
    margins = _margins(by_panel)
    from_own = sample.smoother.predict(margins)
    from_others = from_own.sum(axis=1, keepdims=True) - from_own
    unconfirmed = np.maximum(_r2(margins, from_own) - _r2(margins, from_others), 0)
    weights = weights * UNCONFIRMED / (UNCONFIRMED + unconfirmed[sample.panel])
    return weights / sample.typical(weights)


def _let_gold_decide(sample: _Sample, weights: np.ndarray) -> np.ndarray:
    """Where agreement with the gold clearly differs from a weight, it takes over (Breiman's non-negative garrote)."""
    classes = len(weights)
    gold = sample.gold[sample.gold >= 0]
    votes = sample.votes[sample.gold >= 0]
    if len(np.unique(gold)) < 2:
        return weights
    agreement = with_gold(votes, gold, classes)
    # Gold that lacks a class says nothing of the votes for it.
    counts = count_votes(votes, classes) * np.isin(np.arange(classes), gold)[:, None]
    # For each class, the agreement of a vote of weight 1.
    load = (weights + FLOOR) * counts / sample.families.copies
    unit = ((agreement.mean * load).sum(axis=1) + PRIOR_UNIT) / ((weights * load).sum(axis=1) + 1)
    unit = np.maximum(unit, MIN_UNIT)[:, None]
    gap = agreement.mean.clip(0) / unit - weights
    clarity = 1 - GOLD_ERRORS**2 * agreement.variance / ((gap * unit) ** 2 + 1e-12)
    plenty = np.interp(counts.sum(axis=0), PLENTY_GOLD, (0, 1))
    return weights + gap * np.maximum(clarity, plenty) * counts / (counts + PRIOR_GOLD)


def _quality(weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A source's mean weight over the classes that it votes for more than a few times. A silent one gets nearly 0."""
    quality = np.average(weights, axis=0, weights=np.minimum(counts, 10) + 1e-9) * (counts.any(axis=0) + 1e-3)
    return quality / quality.sum()


def _sampled_rows(labels: Labels) -> np.ndarray:
    rows, sources = labels.votes.shape
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // max(sources, PANELS * labels.classes))
    if rows <= size:
        return np.arange(rows)
    drawn = np.random.default_rng(0).choice(rows, size, replace=False)
    return np.union1d(drawn, np.flatnonzero(labels.gold >= 0)[: size // 10])


def _margins(by_panel: np.ndarray) -> np.ndarray:
    """(rows, panels, outputs): each panel's votes for a class, against its votes for the rest."""
    margins = by_panel - by_panel.mean(axis=2, keepdims=True)
    return 2 * margins[:, :, 1:] if margins.shape[2] == 2 else margins


def _r2(values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For each place on the middle axis, and 0 if the correlation is negative."""
    values = values - values.mean(axis=0)
    predicted = predicted - predicted.mean(axis=0)
    lengths = np.sqrt(np.einsum("rpo,rpo->p", values, values) * np.einsum("rpo,rpo->p", predicted, predicted))
    return (np.einsum("rpo,rpo->p", values, predicted) / np.maximum(lengths, 1e-12)).clip(0) ** 2
