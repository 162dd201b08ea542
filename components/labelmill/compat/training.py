"""`labelmill.training`, as release 0.1.0 exported it."""

from labelmill.pipeline.training import distill, export, train
from labelmill.store.trained import DISTILL, EXPORT, TRAIN, export_key, train_key

__all__ = ["DISTILL", "EXPORT", "TRAIN", "Method", "distill", "export", "export_key", "train", "train_key"]

Method = str  # a method's name
