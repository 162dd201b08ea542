"""The training code that is particular to TensorFlow."""

from labelmill_models.nn.tensorflow_backend.trainer import TensorFlowTrainer

__all__ = ["TensorFlowTrainer"]
