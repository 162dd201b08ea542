"""Weighted voting: a soft label for each row, and one for each tower's sources."""

from dataclasses import dataclass

import numpy as np

from labelmill_models.classes import to_outputs
from labelmill_models.inputs import Soft

CHUNK_CELLS = 4_000_000
# As shares of the weight of a typical row's votes:
HALF_CONFIDENCE = 0.3  # a row whose votes weigh this much counts for half
PSEUDO_VOTE = 0.25  # what the classes' shares count for in a row that rules label
NEGLIGIBLE = 0.01  # a row that counts for less has only muted sources' votes
FEW_ROWS = 5  # added to each class's, so that a class with hardly any votes is not blown up
MIN_SHARE = 1e-3


@dataclass(frozen=True, kw_only=True)
class WeightedVote:
    """
    >>> votes = np.array([[1, 0], [-1, 0], [-1, -1]])
    >>> vote = WeightedVote.count(votes, weights=np.array([[3, 1], [3, 1]]), tower=np.array([0, 1]))
    >>> vote.consensus.tolist()
    [[0.75], [0.0], [0.5]]
    >>> vote.labels[:, :, 0].tolist()
    [[1.0, 0.0], [0.0, 0.0], [0.5, 0.5]]
    """

    labels: np.ndarray  # (rows, towers, outputs): a tower's weighted vote, or the consensus where its sources abstain
    tower_share: np.ndarray  # (rows, towers): a tower's share of the row's vote weight; all 0 for a row with none
    consensus: np.ndarray  # (rows, outputs): the weighted shares of the votes
    confidence: np.ndarray  # (rows,): what a row counts for: 0 with no votes, and 1 on average over the voted
    voted: np.ndarray  # (rows,): whether its votes are more than negligible
    shares: np.ndarray  # (classes,): of the consensus, with each row counted by its confidence

    @classmethod
    def count(
        cls, votes: np.ndarray, weights: np.ndarray, tower: np.ndarray, soft: Soft | None = None, balance: float = 0.0
    ) -> "WeightedVote":
        """`weights` has a row for each class, and `tower` gives each source's tower.

        `balance`, from 0 to 1, is how far the sources are rules. How often rules vote for a class says how broad they
        are, and not how common it is, so at 1 every class counts alike.
        """
        by_tower = tally(votes, weights, tower, soft)
        row_total = np.einsum("rtc->r", by_tower)
        typical = _typical(row_total)
        confidence = row_total**2 / (row_total**2 + np.float32((HALF_CONFIDENCE * typical) ** 2))
        voted = confidence > NEGLIGIBLE
        by_class = _balance_classes(by_tower, confidence, balance)

        confidence = np.einsum("rc->r", by_class)
        shares = np.maximum(by_class.sum(axis=0, dtype=np.float64) / max(confidence.sum(), 1e-12), MIN_SHARE)
        shares /= shares.sum()
        consensus = np.full_like(to_outputs(by_class), 1 / len(weights))
        np.divide(to_outputs(by_class), confidence[:, None], out=consensus, where=confidence[:, None] > 0)
        tower_total = np.einsum("rtc->rt", by_tower)
        labels = np.repeat(consensus[:, None], by_tower.shape[1], axis=1)
        np.divide(to_outputs(by_tower), tower_total[:, :, None], out=labels, where=tower_total[:, :, None] > 0)

        # One rule's vote is less sure than three, though both are unanimous.
        pseudo_vote = np.float32(balance * PSEUDO_VOTE * typical)
        doubt = (pseudo_vote / np.maximum(row_total + pseudo_vote, 1e-12))[:, None]
        prior = to_outputs(shares).astype(np.float32)
        consensus += doubt * (prior - consensus)
        labels += doubt[:, None] * (prior - labels)
        return cls(
            labels=labels,
            tower_share=tower_total / np.maximum(np.einsum("rt->r", tower_total), 1e-12)[:, None],
            consensus=consensus,
            confidence=confidence / confidence[voted].mean() if voted.any() else confidence,
            voted=voted,
            shares=shares,
        )

    @classmethod
    def unweighted(cls, votes: np.ndarray, classes: int = 2, soft: Soft | None = None) -> "WeightedVote":
        """Every source counted alike, in one tower."""
        sources = votes.shape[1]
        return cls.count(votes, weights=np.ones((classes, sources)), tower=np.zeros(sources, int), soft=soft)


def tally(votes: np.ndarray, weights: np.ndarray, group: np.ndarray, soft: Soft | None = None) -> np.ndarray:
    """(rows, groups, classes): the weight of each group's votes for each class. `group` is each source's."""
    soft = soft or {}
    whole_weights = weights * ~np.isin(np.arange(len(group)), list(soft))
    totals = np.empty((len(votes), group.max() + 1, len(weights)), np.float32)
    chunk_rows = max(1, CHUNK_CELLS // max(votes.shape[1], totals[0].size))
    for start in range(0, len(votes), chunk_rows):
        chunk = totals[start : start + chunk_rows]
        rows, sources = np.nonzero(votes[start : start + chunk_rows] >= 0)
        labels = votes[start + rows, sources]
        cells = np.ravel_multi_index((rows, group[sources], labels), chunk.shape)
        chunk[:] = np.bincount(cells, whole_weights[labels, sources], chunk.size).reshape(chunk.shape)
    for source, probabilities in soft.items():
        # One weight for both sides, so that a source that votes alone gives the row its own probability.
        weight = weights[votes[:, source].clip(0), source]
        totals[:, group[source], 0] += weight * np.nan_to_num(1 - probabilities)
        totals[:, group[source], 1] += weight * np.nan_to_num(probabilities)
    return totals


def _typical(row_total: np.ndarray) -> float:
    """A mean weighted by the totals themselves, which rows with light votes hardly move."""
    return max(float(row_total @ row_total) / max(float(row_total.sum()), 1e-12), 1e-6)


def _balance_classes(by_tower: np.ndarray, confidence: np.ndarray, balance: float) -> np.ndarray:
    """Reweighs `by_tower` in place, and returns what each row counts for in each class, as (rows, classes)."""
    # Within a row, a vote for a class that gets few outweighs one for a class that gets many.
    by_tower *= _class_weights(np.einsum("rtc->c", by_tower, dtype=np.float64), balance)
    by_class = np.einsum("rtc->rc", by_tower)
    by_class *= (confidence / np.maximum(np.einsum("rc->r", by_class), 1e-12))[:, None]
    # Across the rows, the classes then get like totals.
    class_weights = _class_weights(by_class.sum(axis=0, dtype=np.float64), balance)
    by_tower *= class_weights
    return by_class * class_weights


def _class_weights(totals: np.ndarray, balance: float) -> np.ndarray:
    return ((totals.mean() / (totals + FEW_ROWS)) ** balance).astype(np.float32)
