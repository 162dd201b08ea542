"""Data parallelism: each replica takes a slice of every batch, and all of them apply the mean gradient."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def replicated(
    strategy: tf.distribute.Strategy, gradients: Callable[..., Any], update: Callable[..., Any]
) -> Callable[..., Any]:
    """A stand-in for `Loop`'s compiled chunk. XLA cannot compile the exchange, so the steps run one by one."""
    gradients, update = (tf.function(part, jit_compile=True, autograph=False) for part in (gradients, update))
    count = strategy.num_replicas_in_sync

    def on_replica(state: Any, batch: Any, scalars: Any) -> Any:
        place = tf.distribute.get_replica_context().replica_id_in_sync_group
        inputs, arrays = tf.nest.map_structure(lambda values: tf.stack(tf.split(values, count))[place], batch)
        slopes, fixed, logits, loss = gradients(state, inputs, arrays | scalars)
        # One sum carries everything: each replica's logits sit in a place of their own, among zeros.
        placed = tf.reshape(tf.one_hot(place, count), (count, 1, 1, 1)) * logits
        parts = [*(slope / count for slope in slopes), loss / count, placed]
        return tf.concat([tf.reshape(part, [-1]) for part in parts], 0), fixed, logits

    @tf.function(autograph=False)
    def step(state: Any, chunk: Any, scalars: Any, index: Any) -> Any:
        batch = tf.nest.map_structure(lambda values: values[index], chunk)
        flat, *local = strategy.run(on_replica, (state, batch, scalars))
        fixed, own = strategy.experimental_local_results(local)[0]
        sizes = [weight.shape.num_elements() for weight in state[0]]
        *slopes, loss, logits = tf.split(strategy.reduce("SUM", flat, axis=None), [*sizes, 1, -1])
        slopes = [tf.reshape(slope, weight.shape) for slope, weight in zip(slopes, state[0], strict=True)]
        return update(state, slopes, fixed), tf.reshape(logits, (-1, *own.shape[1:])), loss[0]

    def run_chunk(state: Any, chunk: Any, scalars: Any, steps: Any) -> tuple[Any, Any, Any]:
        seen, total = [], 0.0
        for index in range(int(steps)):
            state, logits, loss = step(state, chunk, scalars, tf.constant(index))
            seen.append(logits)
            total += loss
        return state, tf.stack(seen), total

    return run_chunk
