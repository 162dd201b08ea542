"""Stopping on gold: go back to an earlier round, if it was better than the last by more than chance."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from labelmill_models.inputs import Features
from labelmill_models.nn.network import Network, predict

STANDARD_ERRORS = 2.0
MIN_GAIN = 1e-3  # in AUC, beyond those
MAX_ROWS = 10_000


@dataclass(kw_only=True)
class BestSoFar:
    best: list[np.ndarray]  # the network's trainable weights
    best_placements: np.ndarray  # of the gold rows, under those weights


class BestRound:
    """Keeps in `record` the weights under which the towers, weighted by `mix`, ranked the gold best."""

    def __init__(self, network: Network, mix: np.ndarray, features: Features, gold: np.ndarray) -> None:
        rows = np.concatenate([np.flatnonzero(gold == label)[: MAX_ROWS // 2] for label in (0, 1)])
        self._network = network
        self._mix = mix
        self._features = features[rows]
        self._positive = gold[rows] == 1
        self.record = BestSoFar(best=self._weights(), best_placements=np.zeros(len(rows)))

    def observe(self) -> None:
        placements = self._placements()
        if placements.mean() > self.record.best_placements.mean():
            self.record.best = self._weights()
            self.record.best_placements = placements

    def restore_if_better(self) -> bool:
        """Restore the best round if DeLong's paired test prefers it to the present one. Returns whether it did."""
        gains = self.record.best_placements - self._placements()
        variance = sum(gains[side].var() / side.sum() for side in (self._positive, ~self._positive))
        if gains.mean() <= STANDARD_ERRORS * variance**0.5 + MIN_GAIN:
            return False
        for variable, weight in zip(self._network.trainable_variables, self.record.best, strict=True):
            variable.assign(weight)
        return True

    def _placements(self) -> np.ndarray:
        """For each row, the share of the other class that it is ranked correctly against. The mean is the AUC."""
        scores = predict(self._network, self._features)[:, :, 0] @ self._mix
        ranks = rankdata(scores)
        share_below = np.empty_like(ranks)
        for side in (self._positive, ~self._positive):
            others_below = ranks[side] - rankdata(scores[side])
            share_below[side] = others_below / (~side).sum()
        return np.where(self._positive, share_below, 1 - share_below)

    def _weights(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._network.trainable_variables]
