"""The model repository and the ONNX Runtime scorer. Nothing here imports TensorFlow."""

from labelmill_serving.errors import InputError
from labelmill_serving.repository import Repository
from labelmill_serving.scorer import Scorer

__all__ = ["InputError", "Repository", "Scorer"]
