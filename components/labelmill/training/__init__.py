"""The train, distill and export steps. TensorFlow is imported only when one of them has work to do."""

from labelmill.training.outputs import DISTILL, EXPORT, TRAIN, Method, export_key, train_key
from labelmill.training.steps import distill, export, train

__all__ = ["DISTILL", "EXPORT", "TRAIN", "Method", "distill", "export", "export_key", "train", "train_key"]
