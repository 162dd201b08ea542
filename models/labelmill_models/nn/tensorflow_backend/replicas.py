"""Several devices of one machine: each takes a slice of every batch, and all of them apply the mean gradient."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.losses import Loss, Tensor
from labelmill_models.nn.tensorflow_backend.trainer import TensorFlowTrainer
from labelmill_models.nn.trainer import Batch, Forward


class ReplicaTrainer(TensorFlowTrainer):
    def __init__(
        self, model: keras.Model, loss: Loss, adam: Adam, trained: list[bool], strategy: tf.distribute.Strategy
    ) -> None:
        super().__init__(model, loss, adam, trained)
        self.replicas = strategy.num_replicas_in_sync
        self._strategy = strategy
        self._compiled_gradients = super().compile(self._gradients)
        self._compiled_update = super().compile(adam.update)
        self._traced_step = tf.function(self._shared_step, autograph=False)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """XLA cannot compile the exchange between replicas, so the steps run one by one."""
        return function

    def _step(self, state: State, batch: Batch) -> tuple[State, Forward]:
        return self._traced_step(state, batch)

    def _shared_step(self, state: State, batch: Batch) -> tuple[State, Forward]:
        messages, forwards = self._strategy.run(self._on_replica, (state, batch))
        own = self._strategy.experimental_local_results(forwards)[0]
        summed = self._strategy.reduce("SUM", messages, axis=None)

        sizes = [weight.shape.num_elements() for weight in state.weights]
        *flat_gradients, loss, flat_logits = tf.split(summed, [*sizes, 1, -1])
        gradients = [tf.reshape(flat, weight.shape) for flat, weight in zip(flat_gradients, state.weights, strict=True)]
        logits = tf.reshape(flat_logits, (-1, *own.logits.shape[1:]))
        return self._compiled_update(state, gradients, own.non_trainable), own._replace(loss=loss[0], logits=logits)

    def _on_replica(self, state: State, batch: Batch) -> tuple[Tensor, Forward]:
        """The vector to be summed over the replicas, and this one's forward pass."""
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group

        def own_rows(values: Tensor) -> Tensor:
            if values.shape.rank == 0:  # one number for all rows
                return values
            return tf.stack(tf.split(values, self.replicas))[replica]

        gradients, own = self._compiled_gradients(state, tf.nest.map_structure(own_rows, batch))
        # One sum carries everything: each replica's logits sit in a place of their own, among zeros.
        place = tf.reshape(tf.one_hot(replica, self.replicas), (self.replicas, 1, 1, 1))
        gradient_shares = [gradient / self.replicas for gradient in gradients]
        parts = [*gradient_shares, own.loss / self.replicas, place * own.logits]
        return tf.concat([tf.reshape(part, [-1]) for part in parts], axis=0), own
