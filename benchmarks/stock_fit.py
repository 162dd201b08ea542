"""The yardstick for speed: SDM's towers as ordinary Keras layers, under `model.fit` with its defaults."""

import sys
import time

import keras
import numpy as np


def towers_on(trunk: keras.KerasTensor, hidden: int, count: int) -> keras.KerasTensor:
    return keras.layers.Concatenate()(
        [keras.layers.Dense(1)(keras.layers.Dense(hidden, "relu")(trunk)) for _ in range(count)]
    )


def stock_towers(features: np.ndarray, votes: np.ndarray, epochs: int = 100, preset: str = "paper") -> list[float]:
    """Train, and return the time at which each epoch ended."""
    rows = keras.Input(features.shape[1:])
    if preset == "paper":
        logits = towers_on(keras.layers.Dense(128, "relu")(rows), 128, votes.shape[1])
    else:
        kept = keras.layers.Dropout(0.15)(rows)
        trunk = keras.layers.Dropout(0.2)(keras.layers.Dense(64, "relu")(kept))
        logits = towers_on(trunk, 32, votes.shape[1]) + keras.layers.Dense(1, use_bias=False)(kept)
    model = keras.Model(rows, logits)
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(features, (votes == 1).astype(np.float32), batch_size=256, epochs=epochs, verbose=0, callbacks=[clock])
    return ends


if __name__ == "__main__":
    stock_towers(**np.load(sys.argv[1]))
