"""Weighted voting: a soft label for each row, and one for each tower's sources."""

from dataclasses import dataclass

import numpy as np

from labelmill_models.inputs import Soft

CHUNK_CELLS = 4_000_000
HALF_CONFIDENCE = 0.2  # a row whose votes weigh this share of a typical row's counts for half


@dataclass(frozen=True, kw_only=True)
class WeightedVote:
    """
    >>> votes = np.array([[1, 0], [-1, 0], [-1, -1]])
    >>> vote = WeightedVote.count(votes, weights=np.array([[3, 1], [3, 1]]), tower=np.array([0, 1]))
    >>> vote.consensus.tolist()
    [0.75, 0.0, 0.5]
    >>> vote.labels.tolist()
    [[1.0, 0.0], [0.0, 0.0], [0.5, 0.5]]
    """

    labels: np.ndarray  # (rows, towers): a tower's weighted vote, or the consensus where its sources abstain
    tower_share: np.ndarray  # (rows, towers): a tower's share of the row's vote weight; all 0 for a row with none
    consensus: np.ndarray  # (rows,): the weighted share of positive votes, so a unanimous row keeps its label
    confidence: np.ndarray  # (rows,): what a row counts for: 0 with no votes, and 1 on average over the others

    @classmethod
    def count(
        cls, votes: np.ndarray, weights: np.ndarray, tower: np.ndarray, soft: Soft | None = None
    ) -> "WeightedVote":
        """`weights` has a row for negative votes and one for positive, and `tower` gives each source's tower."""
        soft = soft or {}
        is_whole = ~np.isin(np.arange(len(tower)), list(soft))
        negative = _weight_by_tower(votes, 0, weights[0] * is_whole, tower)
        positive = _weight_by_tower(votes, 1, weights[1] * is_whole, tower)
        for source, probabilities in soft.items():
            # One weight for both sides, so that a source that votes alone gives the row its own probability.
            weight = weights[votes[:, source].clip(0), source]
            negative[:, tower[source]] += weight * np.nan_to_num(1 - probabilities)
            positive[:, tower[source]] += weight * np.nan_to_num(probabilities)
        tower_total = negative + positive
        row_total = tower_total.sum(axis=1)

        consensus = np.full_like(row_total, 0.5)
        np.divide(positive.sum(axis=1), row_total, out=consensus, where=row_total > 0)
        labels = np.repeat(consensus[:, None], tower_total.shape[1], axis=1)
        np.divide(positive, tower_total, out=labels, where=tower_total > 0)
        tower_share = tower_total / np.maximum(row_total, 1e-12)[:, None]
        return cls(labels=labels, tower_share=tower_share, consensus=consensus, confidence=_confidence(row_total))

    @classmethod
    def unweighted(cls, votes: np.ndarray, soft: Soft | None = None) -> "WeightedVote":
        """Every source counted alike, in one tower."""
        sources = votes.shape[1]
        return cls.count(votes, weights=np.ones((2, sources)), tower=np.zeros(sources, int), soft=soft)

    @property
    def voted(self) -> np.ndarray:
        return self.confidence > 0

    @property
    def base_rate(self) -> float:
        rate = np.average(self.consensus, weights=self.confidence)
        return float(np.clip(rate, 1e-3, 1 - 1e-3))


def _weight_by_tower(votes: np.ndarray, label: int, weights: np.ndarray, tower: np.ndarray) -> np.ndarray:
    """(rows, towers): the weight of the votes for `label`, summed a bounded number of rows at a time."""
    membership = np.eye(tower.max() + 1, dtype=np.float32)[tower]
    weighted = weights[:, None].astype(np.float32) * membership
    parts = np.array_split(votes, 1 + votes.size // CHUNK_CELLS)
    return np.concatenate([(part == label) @ weighted for part in parts])


def _confidence(row_total: np.ndarray) -> np.ndarray:
    # A mean weighted by the totals themselves, which rows with light votes hardly move.
    typical = float(row_total @ row_total) / max(float(row_total.sum()), 1e-12)
    midpoint = np.float32((HALF_CONFIDENCE * typical) ** 2 + 1e-12)
    confidence = row_total**2 / (row_total**2 + midpoint)
    mean_where_voted = confidence.sum() / max(np.count_nonzero(row_total), 1)
    confidence /= max(mean_where_voted, 1e-12)
    return confidence
