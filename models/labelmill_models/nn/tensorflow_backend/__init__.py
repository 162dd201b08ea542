"""The training code that is particular to TensorFlow."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from labelmill_models.nn.adam import Adam
from labelmill_models.nn.losses import Loss, Tensor
from labelmill_models.nn.tensorflow_backend.graph import GraphTrainer
from labelmill_models.nn.tensorflow_backend.replicas import ReplicaTrainer
from labelmill_models.nn.tensorflow_backend.trainer import TensorFlowTrainer
from labelmill_models.nn.tensorflow_backend.workers import StrategyWorkers, count_workers
from labelmill_models.nn.trainer import Trainer
from labelmill_models.nn.workers import Workers

# XLA takes 2 to 4 CPU seconds to compile a round, whose steps are then about three times as fast. That pays from
# about this many rows times weights. What a row costs in any network is counted as so many more weights.
XLA_PAYS_FROM = 1e10
WEIGHTS_FOR_A_ROW = 10_000


def make_trainer(model: keras.Model, loss: Loss, adam: Adam, trained: list[bool], strategy: Any, rows: int) -> Trainer:
    """`rows` are those of all the fit's steps together."""
    if strategy and strategy.num_replicas_in_sync > 1 and count_workers(strategy) == 1:
        return ReplicaTrainer(model, loss, adam, trained, strategy)
    weights = sum(math.prod(variable.shape) for variable in itertools.compress(model.trainable_variables, trained))
    if has_gpu() or rows * (weights + WEIGHTS_FOR_A_ROW) >= XLA_PAYS_FROM:
        return TensorFlowTrainer(model, loss, adam, trained)
    return GraphTrainer(model, loss, adam, trained)


def find_workers(strategy: Any) -> Workers:
    return StrategyWorkers(strategy) if strategy and count_workers(strategy) > 1 else Workers()


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def to_device(values: Tensor) -> Tensor:
    """An operation's result lies on the GPU, if there is one."""
    return values if tf.is_tensor(values) else tf.identity(values)


def predictor(model: keras.Model) -> Callable[[dict[str, Tensor]], Tensor]:
    return model


def normal(deviation: float, seed: int) -> keras.Initializer:
    return keras.initializers.RandomNormal(stddev=deviation, seed=seed)


def uniform(limit: float, seed: int) -> keras.Initializer:
    return keras.initializers.RandomUniform(-limit, limit, seed)
