"""labelmill: rule votes in, a gated ONNX model out. Each step is a function of a config and a date."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelmill.config import Config, load_config
    from labelmill.labels.predicting import predict
    from labelmill.notebook.fitting import fit
    from labelmill.notebook.model import Model
    from labelmill.pipeline import run
    from labelmill.store.outcome import Outcome
    from labelmill_serving import InputError

# ONNX Runtime reads this as it is imported, which any module of ours may do first. Child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

# Each file in compat/ keeps a released name importable, as `labelmill.<file>`.
__path__.append(str(Path(__file__).with_name("compat")))

__all__ = ["Config", "InputError", "Model", "Outcome", "fit", "load_config", "predict", "run"]

# Every command imports this file, so a name's module is loaded when the name is first used.
_HOMES = {
    "Config": "labelmill.config",
    "InputError": "labelmill_serving",
    "Model": "labelmill.notebook.model",
    "Outcome": "labelmill.store.outcome",
    "fit": "labelmill.notebook.fitting",
    "load_config": "labelmill.config",
    "predict": "labelmill.labels.predicting",
    "run": "labelmill.pipeline",
}
_SUBMODULES = (
    "config",
    "errors",
    "integrations",
    "labels",
    "metrics",
    "notebook",
    "pipeline",
    "rules",
    "steps",
    "store",
    "tables",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
