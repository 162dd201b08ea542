"""labelmill: rule votes in, a gated ONNX model out. Each step is a function of a config and a date."""

from labelmill.config import Config, load_config
from labelmill.outcome import Outcome
from labelmill.pipeline import run
from labelmill.predicting import predict
from labelmill_serving import InputError

__all__ = ["Config", "InputError", "Outcome", "load_config", "predict", "run"]
