"""The training code that is particular to JAX. It uses one device."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import keras
import numpy as np

from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.losses import Loss, Tensor
from labelmill_models.nn.trainer import Batch, Forward, Trainer
from labelmill_models.nn.workers import Workers


class JaxTrainer(Trainer):
    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.jit(function)

    def _scan(self, body: Callable[[Any, Tensor], tuple[Any, Tensor]], start: Any, order: Tensor) -> tuple[Any, Tensor]:
        return jax.lax.scan(body, start, order)

    def _gradients(self, state: State, batch: Batch) -> tuple[list[Tensor], Forward]:
        def loss(weights: list[Tensor]) -> tuple[Tensor, Forward]:
            pairs = zip(weights, self._trained, strict=True)
            weights = [weight if trained else jax.lax.stop_gradient(weight) for weight, trained in pairs]
            forward = self._forward(weights, state.non_trainable, batch)
            return forward.loss, forward

        return jax.grad(loss, has_aux=True)(state.weights)

    def _gather(self, values: Tensor, rows: Tensor) -> Tensor:
        return jax.numpy.take(values, rows, axis=0)


def make_trainer(model: keras.Model, loss: Loss, adam: Adam, trained: list[bool], strategy: Any, rows: int) -> Trainer:
    return JaxTrainer(model, loss, adam, trained)


def find_workers(strategy: Any) -> Workers:
    if strategy is not None:
        raise ValueError(
            "strategy needs TensorFlow, and Keras is set to JAX. Set KERAS_BACKEND=tensorflow, or omit it."
        )
    return Workers()


def has_gpu() -> bool:
    return bool(jax.default_backend() != "cpu")


def to_device(values: Tensor) -> Tensor:
    return values if isinstance(values, jax.Array) else jax.device_put(values)


@functools.lru_cache(maxsize=8)
def predictor(model: keras.Model) -> Callable[[dict[str, Tensor]], Tensor]:
    """Left to itself, JAX would compile each of the model's operations apart."""
    compiled = jax.jit(model.stateless_call)

    def predict(inputs: dict[str, Tensor]) -> Tensor:
        weights = [variable.value for variable in model.trainable_variables]
        non_trainable = [variable.value for variable in model.non_trainable_variables]
        return compiled(weights, non_trainable, inputs)[0]

    return predict


def normal(deviation: float, seed: int) -> Callable[..., np.ndarray]:
    """NumPy draws the first weights, as JAX would compile its generator again for each shape."""
    return lambda shape, dtype: np.asarray(np.random.default_rng(seed).normal(0, deviation, shape), dtype)


def uniform(limit: float, seed: int) -> Callable[..., np.ndarray]:
    return lambda shape, dtype: np.asarray(np.random.default_rng(seed).uniform(-limit, limit, shape), dtype)
