"""The training code that is particular to TensorFlow."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from labelmill_models.nn.adam import Adam
from labelmill_models.nn.losses import Loss, Tensor
from labelmill_models.nn.tensorflow_backend.replicas import ReplicaTrainer
from labelmill_models.nn.tensorflow_backend.trainer import TensorFlowTrainer
from labelmill_models.nn.tensorflow_backend.workers import StrategyWorkers, count_workers
from labelmill_models.nn.trainer import Trainer
from labelmill_models.nn.workers import Workers


def make_trainer(model: keras.Model, loss: Loss, adam: Adam, trained: list[bool], strategy: Any) -> Trainer:
    if strategy and strategy.num_replicas_in_sync > 1 and count_workers(strategy) == 1:
        return ReplicaTrainer(model, loss, adam, trained, strategy)
    return TensorFlowTrainer(model, loss, adam, trained)


def find_workers(strategy: Any) -> Workers:
    return StrategyWorkers(strategy) if strategy and count_workers(strategy) > 1 else Workers()


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def to_device(values: Tensor) -> Tensor:
    return tf.identity(values)  # an operation's result lies on the GPU, if there is one


def predictor(model: keras.Model) -> Callable[[dict[str, Tensor]], Tensor]:
    return model
