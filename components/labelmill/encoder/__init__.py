"""The feature encoder: one ONNX graph that training runs and that the exported model begins with."""

from labelmill.encoder.build import Encoder, fit_encoder

__all__ = ["Encoder", "fit_encoder"]
