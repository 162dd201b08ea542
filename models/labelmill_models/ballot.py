"""Votes gathered by tower, with each row's weighted consensus."""

from dataclasses import dataclass

import numpy as np

CHUNK_CELLS = 4_000_000
HALF_CONFIDENCE = 0.2  # a row whose votes weigh this share of a typical row's counts for half


@dataclass(frozen=True)
class Ballot:
    labels: np.ndarray  # (rows, towers): a tower's weighted vote, or the consensus where its sources are silent
    say: np.ndarray  # (rows, towers): a tower's share of the row's votes; all 0 for a row with none
    consensus: np.ndarray  # the weighted share of positive votes, so a unanimous row keeps its label
    confidence: np.ndarray  # what a row counts for: 0 with no votes, and 1 on average over the others

    @classmethod
    def count(cls, votes: np.ndarray, weights: np.ndarray, tower: np.ndarray) -> "Ballot":
        """`weights` has a row for negative votes and one for positive; `tower` places each source."""
        placed = weights[:, :, None].astype(np.float32) * np.eye(tower.max() + 1, dtype=np.float32)[tower]
        parts = np.array_split(votes, 1 + votes.size // CHUNK_CELLS)
        against, favour = (np.concatenate([(part == label) @ placed[label] for part in parts]) for label in (0, 1))
        cast = against + favour
        total = cast.sum(axis=1)
        consensus = np.divide(favour.sum(axis=1), total, np.full_like(total, 0.5), where=total > 0)
        labels = np.divide(favour, cast, np.repeat(consensus[:, None], cast.shape[1], axis=1), where=cast > 0)
        typical = float(total @ total) / max(float(total.sum()), 1e-12)  # rows with slight votes hardly move it
        confidence = total**2 / (total**2 + np.float32((HALF_CONFIDENCE * typical) ** 2 + 1e-12))
        confidence /= max(confidence.sum() / max(np.count_nonzero(total), 1), 1e-12)
        return cls(labels, cast / np.maximum(total, 1e-12)[:, None], consensus, confidence)

    @property
    def base_rate(self) -> float:
        return float(np.clip(np.average(self.consensus, weights=self.confidence), 1e-3, 1 - 1e-3))
