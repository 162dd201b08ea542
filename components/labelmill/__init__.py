"""labelmill: rule votes in, a gated ONNX model out. Each step is a function of a config and a date."""

from pathlib import Path

from labelmill.config import Config, load_config
from labelmill.labels.predicting import predict
from labelmill.notebook.fitting import fit
from labelmill.notebook.model import Model
from labelmill.pipeline import run
from labelmill.store.outcome import Outcome
from labelmill_serving import InputError

# Each file in compat/ keeps a released name importable, as `labelmill.<file>`.
__path__.append(str(Path(__file__).with_name("compat")))

__all__ = ["Config", "InputError", "Model", "Outcome", "fit", "load_config", "predict", "run"]
