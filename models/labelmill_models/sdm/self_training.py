"""Labels for the rows that no source votes on, from the towers' own predictions."""

from dataclasses import dataclass

import numpy as np

from labelmill_models.classes import probabilities, to_classes
from labelmill_models.inputs import Features
from labelmill_models.nn.network import Network, predict
from labelmill_models.sdm.calibration import centring, deviation_of
from labelmill_models.sdm.towers import TowerTargets

WARM_UP = 0.4  # the share of the rounds that learn from votes alone
DEVIATION = 3.0  # of the logits, which sharpens them


@dataclass(frozen=True, kw_only=True)
class SelfTraining:
    network: Network
    features: Features
    unvoted: np.ndarray  # (rows,)
    quality: np.ndarray  # (towers,)
    balance: float
    rounds: int

    def __call__(self, number: int, targets: TowerTargets) -> TowerTargets:
        """A round's targets. They follow from the network's weights alone, so a resumed fit gets the same."""
        if number <= WARM_UP * self.rounds or not self.unvoted.any():
            return targets
        logits = np.einsum("rto,t->ro", predict(self.network, self.features), self.quality)
        logits += self.balance * centring(logits)
        predicted = probabilities(logits[self.unvoted] * DEVIATION / deviation_of(logits))
        by_class = to_classes(predicted)
        above_chance = by_class.max(axis=1) - 1 / by_class.shape[1]

        labels = targets.labels.copy()
        labels[self.unvoted] = predicted[:, None]
        label_weights = targets.label_weights.copy()
        label_weights[self.unvoted] = above_chance[:, None] ** 2 * self.quality
        return targets._replace(labels=labels, label_weights=label_weights)
