"""The yardstick for speed: the paper's towers as ordinary Keras layers, under `model.fit` with its defaults."""

import sys
import time

import keras
import numpy as np


def stock_towers(features: np.ndarray, votes: np.ndarray, epochs: int = 100) -> list[float]:
    """Train, and return the time at which each epoch ended."""
    rows = keras.Input(features.shape[1:])
    trunk = keras.layers.Dense(128, "relu")(rows)
    towers = [keras.layers.Dense(1)(keras.layers.Dense(128, "relu")(trunk)) for _ in votes.T]
    model = keras.Model(rows, keras.layers.Concatenate()(towers))
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(features, (votes == 1).astype(np.float32), batch_size=256, epochs=epochs, verbose=0, callbacks=[clock])
    return ends


if __name__ == "__main__":
    stock_towers(**np.load(sys.argv[1]))
