"""The steps without XLA, for a fit that is over before XLA would have compiled it.

Such a fit is mostly tracing, which takes as long as the graph has nodes. Joining the weights into one vector
leaves Adam and the loop with one tensor to handle, in place of one for each variable.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.losses import Loss, Tensor
from labelmill_models.nn.tensorflow_backend.trainer import TensorFlowTrainer
from labelmill_models.nn.trainer import Batch, Forward


class GraphTrainer(TensorFlowTrainer):
    def __init__(self, model: keras.Model, loss: Loss, adam: Adam, trained: list[bool]) -> None:
        self._shapes = [tuple(variable.shape) for variable in model.trainable_variables]
        self._sizes = [math.prod(shape) for shape in self._shapes]
        penalties = np.repeat(np.array(adam.penalties, np.float32), self._sizes)
        super().__init__(model, loss, replace(adam, penalties=[penalties]), trained)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return tf.function(function, autograph=False)

    def pack(self, state: State) -> State:
        return state.with_each_list(lambda arrays: [np.concatenate(arrays, axis=None)])

    def unpack(self, state: State) -> State:
        def split(packed: list[Tensor]) -> list[Tensor]:
            parts = np.split(np.asarray(packed[0]), np.cumsum(self._sizes)[:-1])
            return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

        return state.with_each_list(split)

    def predict(self, state: State, inputs: dict[str, Tensor]) -> Tensor:
        return super().predict(self._with_own_weights(state), inputs)

    def _gradients(self, state: State, batch: Batch) -> tuple[list[Tensor], Forward]:
        gradients, forward = super()._gradients(self._with_own_weights(state), batch)
        flat = tf.constant([-1])
        return [tf.concat([tf.reshape(gradient, flat) for gradient in gradients], axis=0)], forward

    def _with_own_weights(self, state: State) -> State:
        """A tensor for each of the model's variables, inside the graph."""
        parts = tf.split(state.weights[0], self._sizes)
        return state._replace(weights=list(map(tf.reshape, parts, self._shapes)))
