"""Adam as a pure function, so that the whole state is tensors and no Keras variable is in the compiled loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from labelmill_models.nn.losses import Tensor

# As Keras has them.
BETA_1 = 0.9
BETA_2 = 0.999
EPSILON = 1e-7


class State(NamedTuple):
    """All that a step changes. Checkpoints hold these in this order."""

    weights: list[Tensor]  # the model's trainable variables
    first_moments: list[Tensor]
    second_moments: list[Tensor]
    non_trainable: list[Tensor]  # its other variables, of which dropout's counters change
    step: Tensor

    @classmethod
    def initial(cls, model: keras.Model) -> "State":
        weights = [variable.numpy() for variable in model.trainable_variables]
        zeros = [np.zeros_like(weight) for weight in weights]
        return cls(
            weights=weights,
            first_moments=zeros,
            second_moments=zeros,
            non_trainable=[variable.numpy() for variable in model.non_trainable_variables],
            step=np.float32(0),
        )

    def with_each_list(self, change: Callable[[list[Tensor]], list[Tensor]]) -> "State":
        """The same change to the weights and to both moments."""
        return self._replace(
            weights=change(self.weights),
            first_moments=change(self.first_moments),
            second_moments=change(self.second_moments),
        )


@dataclass(frozen=True, kw_only=True)
class Adam:
    rate: float
    decay_steps: int | None  # over which the rate falls to 0 along a cosine; None keeps it constant
    penalties: list[float | np.ndarray]  # L2, for each weight or for each of its values

    def update(self, state: State, gradients: list[Tensor], non_trainable: list[Tensor]) -> State:
        step = state.step + 1
        rate = self.rate * ops.sqrt(1 - BETA_2**step) / (1 - BETA_1**step)
        if self.decay_steps is not None:
            rate *= (1 + ops.cos(math.pi * step / (self.decay_steps + 1))) / 2

        weights = []
        first_moments = []
        second_moments = []
        for weight, gradient, penalty, first, second in zip(
            state.weights, gradients, self.penalties, state.first_moments, state.second_moments, strict=True
        ):
            if np.any(penalty):
                gradient = gradient + penalty * weight
            first = first + (1 - BETA_1) * (gradient - first)
            second = second + (1 - BETA_2) * (gradient * gradient - second)
            weights.append(weight - rate * first / (ops.sqrt(second) + EPSILON))
            first_moments.append(first)
            second_moments.append(second)
        return State(weights, first_moments, second_moments, list(non_trainable), step)
