"""First weights. NumPy makes the constant ones, as JAX would compile a fill for each shape."""

from collections.abc import Callable
from typing import Any

import numpy as np

from labelmill_models.nn.backend import uniform

Initializer = Callable[..., Any]  # of a shape and a dtype


def constant(value: float) -> Initializer:
    return lambda shape, dtype: np.full(shape, value, dtype)


def glorot(fan_in: int, fan_out: int, seed: int) -> Initializer:
    """Give the sizes of one tower. Keras's Glorot would count all the towers as one layer."""
    return uniform((6 / (fan_in + fan_out)) ** 0.5, seed)


ZEROS = constant(0)
