"""Dropout that hashes a counter. Under XLA on a CPU, Keras's random generator takes longer than the network."""

from typing import Any

import keras
from keras import ops

from labelmill_models.nn.initializers import constant

MULTIPLIERS = (-1640531535, -2048144789, -1028477387)  # odd constants; the products wrap
LOW_BITS = 0xFFFF


class FastDropout(keras.layers.Layer):
    def __init__(self, rate: float, seed: int) -> None:
        super().__init__()
        self.rate = rate
        self.counter = self.add_weight((), constant(seed), "int32", trainable=False, name="counter")
        self.built = True

    def call(self, values: Any, training: bool = False) -> Any:
        if not training or not self.rate:
            return values
        kept = self.uniform(*ops.shape(values)) >= self.rate
        return values * ops.cast(kept, values.dtype) / (1 - self.rate)

    def uniform(self, rows: Any, width: Any) -> Any:
        """The next draws, from 0 up to 1."""
        positions = ops.reshape(ops.arange(rows * width, dtype="int32"), (rows, width))
        draws = _hash(positions + self.counter)
        self.counter.assign(self.counter + rows * width)
        return ops.cast(draws, "float32") / (LOW_BITS + 1)


def _hash(bits: Any) -> Any:
    """16 pseudo-random bits for each integer."""
    for multiplier in MULTIPLIERS:
        bits *= multiplier
        high_bits = ops.bitwise_and(ops.right_shift(bits, 16), LOW_BITS)
        bits = ops.bitwise_xor(bits, high_bits)
    return ops.bitwise_and(bits, LOW_BITS)
