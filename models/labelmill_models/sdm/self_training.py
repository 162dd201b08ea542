"""Labels for the rows that no source votes on, from the towers' own predictions."""

from dataclasses import dataclass

import numpy as np
from keras import ops

from labelmill_models.nn.lesson import Round
from labelmill_models.nn.losses import Tensor, scores
from labelmill_models.sdm import calibration
from labelmill_models.sdm.towers import TowerLabels

WARM_UP = 0.4  # the share of the rounds that learn from votes alone
DEVIATION = 3.0  # of the logits, which sharpens them


@dataclass(frozen=True, kw_only=True)
class SelfTraining:
    quality: np.ndarray  # (towers,)
    balance: float
    rounds: int

    def __call__(self, this: Round) -> TowerLabels:
        """A round's labels. They follow from the network's weights alone, so a resumed fit gets the same."""
        given = this.notes.given
        is_warm = this.number > int(WARM_UP * self.rounds)
        return ops.cond(is_warm, lambda: self._relabel(given, this.predict()), lambda: given)

    def _relabel(self, given: TowerLabels, tower_logits: Tensor) -> TowerLabels:
        quality = self.quality.astype(np.float32)
        logits = ops.sum(tower_logits * quality[:, None], axis=1)
        logits -= self.balance * calibration.CENTRING * ops.mean(logits, axis=0)
        predicted = scores(logits * DEVIATION / _deviation(logits))
        outputs = predicted.shape[1]
        above_chance = predicted - 0.5 if outputs == 1 else ops.max(predicted, axis=1, keepdims=True) - 1 / outputs
        return given._replace(
            labels=ops.where(given.known[:, :, None], given.labels, predicted[:, None]),
            weights=ops.where(given.known, given.weights, ops.square(above_chance) * quality),
        )


def _deviation(logits: Tensor) -> Tensor:
    """`calibration.deviation_of`, on tensors."""
    differences = logits - ops.mean(logits, axis=1, keepdims=True) if logits.shape[1] > 1 else logits
    return ops.maximum(ops.sqrt(ops.mean(ops.var(differences, axis=0))), 1e-3)
