"""Data parallelism: each replica takes a slice of every batch, and all of them apply the mean gradient."""

from collections.abc import Callable

import tensorflow as tf

from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.trainer import Batch, Gradients, Trained


class Replicas:
    """XLA cannot compile the exchange between replicas, so the steps run one by one."""

    def __init__(
        self, strategy: tf.distribute.Strategy, gradients: Callable[[State, Batch], Gradients], adam: Adam
    ) -> None:
        self._strategy = strategy
        self._count = strategy.num_replicas_in_sync
        self._gradients = tf.function(gradients, jit_compile=True, autograph=False)
        self._update = tf.function(adam.update, jit_compile=True, autograph=False)
        self._traced_step = tf.function(self._step, autograph=False)

    def run(self, state: State, chunk: Batch, steps: Tensor) -> Trained:
        all_logits = []
        total_loss = 0.0
        for index in range(int(steps)):
            state, logits, loss = self._traced_step(state, chunk, tf.constant(index))
            all_logits.append(logits)
            total_loss += loss
        return Trained(state, tf.stack(all_logits), total_loss)

    def _step(self, state: State, chunk: Batch, index: Tensor) -> tuple[State, Tensor, Tensor]:
        batch = tf.nest.map_structure(lambda values: values[index], chunk)
        messages, *unshared = self._strategy.run(self._on_replica, (state, batch))
        non_trainable, own_logits = self._strategy.experimental_local_results(unshared)[0]
        summed = self._strategy.reduce("SUM", messages, axis=None)

        sizes = [weight.shape.num_elements() for weight in state.weights]
        *flat_gradients, loss, flat_logits = tf.split(summed, [*sizes, 1, -1])
        gradients = [tf.reshape(flat, weight.shape) for flat, weight in zip(flat_gradients, state.weights, strict=True)]
        logits = tf.reshape(flat_logits, (-1, *own_logits.shape[1:]))
        return self._update(state, gradients, non_trainable), logits, loss[0]

    def _on_replica(self, state: State, batch: Batch) -> tuple[Tensor, list[Tensor], Tensor]:
        """The vector to be summed over the replicas, and this one's non-trainable variables and logits."""
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group

        def own_rows(values: Tensor) -> Tensor:
            if values.shape.rank == 0:  # one number for all rows
                return values
            return tf.stack(tf.split(values, self._count))[replica]

        own = self._gradients(state, tf.nest.map_structure(own_rows, batch))
        # One sum carries everything: each replica's logits sit in a place of their own, among zeros.
        place = tf.reshape(tf.one_hot(replica, self._count), (self._count, 1, 1, 1))
        gradient_shares = [gradient / self._count for gradient in own.of_weights]
        parts = [*gradient_shares, own.loss / self._count, place * own.logits]
        message = tf.concat([tf.reshape(part, [-1]) for part in parts], axis=0)
        return message, own.non_trainable, own.logits
