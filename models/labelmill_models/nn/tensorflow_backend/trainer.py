"""Steps on one device."""

import itertools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from labelmill_models.nn.adam import State
from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.trainer import Batch, Forward, Trainer


class TensorFlowTrainer(Trainer):
    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return tf.function(function, jit_compile=True, autograph=False)

    def _scan(self, body: Callable[[Any, Tensor], tuple[Any, Tensor]], start: Any, order: Tensor) -> tuple[Any, Tensor]:
        count = order.shape[0]

        def iterate(index: Tensor, carried: Any, results: tf.TensorArray) -> tuple[Tensor, Any, tf.TensorArray]:
            carried, result = body(carried, order[index])
            return index + 1, carried, results.write(index, result)

        first = (0, start, tf.TensorArray(tf.float32, count))
        _, end, results = tf.while_loop(lambda index, *_: index < count, iterate, first)
        return end, results.stack()

    def _gradients(self, state: State, batch: Batch) -> tuple[list[Tensor], Forward]:
        with tf.GradientTape() as tape:
            tape.watch(list(itertools.compress(state.weights, self._trained)))
            forward = self._forward(state.weights, state.non_trainable, batch)
        gradients = tape.gradient(forward.loss, state.weights, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in gradients], forward

    def _gather(self, values: Tensor, rows: Tensor) -> Tensor:
        return tf.gather(values, rows)
