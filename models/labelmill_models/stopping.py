"""Stopping on gold: go back to an earlier round, if it was better than the last by more than chance."""

import numpy as np
from scipy.stats import rankdata

from labelmill_models.inputs import Features
from labelmill_models.network import Network, predict

CERTAINTY = 2.0  # standard errors
MAX_ROWS = 10_000


class BestRound:
    """Remembers, in `memory`, the weights under which the network ranked the gold best."""

    def __init__(
        self, network: Network, mix: np.ndarray, features: Features, gold: np.ndarray, memory: dict[str, np.ndarray]
    ) -> None:
        rows = np.concatenate([np.flatnonzero(gold == label)[: MAX_ROWS // 2] for label in (0, 1)])
        self._network, self._mix, self._features, self._positive = network, mix, features[rows], gold[rows] == 1
        self._memory = memory
        self._remember(np.zeros(len(rows)))

    def observe(self) -> None:
        placed = self._placements()
        if placed.mean() > self._memory["best_placements"].mean():
            self._remember(placed)

    def settle(self) -> bool:
        """Restore the best round if DeLong's paired test prefers it to the present one. Returns whether it did."""
        gains = self._memory["best_placements"] - self._placements()
        error = sum(gains[side].var() / side.sum() for side in (self._positive, ~self._positive)) ** 0.5
        if gains.mean() <= CERTAINTY * error + 1e-3:
            return False
        for place, variable in enumerate(self._network.trainable_variables):
            variable.assign(self._memory[f"best_{place}"])
        return True

    def _placements(self) -> np.ndarray:
        """For each row, the share of the other class that it is ranked correctly against. The mean is the AUC."""
        scores = predict(self._network, self._features)[:, :, 0] @ self._mix
        placed = rankdata(scores)
        for side in (self._positive, ~self._positive):
            placed[side] = (placed[side] - rankdata(scores[side])) / (~side).sum()
        return np.where(self._positive, placed, 1 - placed)

    def _remember(self, placements: np.ndarray) -> None:
        weights = {f"best_{place}": weight.numpy() for place, weight in enumerate(self._network.trainable_variables)}
        self._memory |= {"best_placements": placements, **weights}
