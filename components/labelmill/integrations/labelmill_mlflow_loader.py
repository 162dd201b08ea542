"""Copied into each MLflow model, where `mlflow.pyfunc` imports it by this file's name."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any


def _load_pyfunc(model_file: str) -> Any:
    """The model's own copy of labelmill is used only where none is installed, so that two releases never mix."""
    folder = Path(model_file).absolute().parent
    if importlib.util.find_spec("labelmill") is None:
        sys.path.append(str(folder / "labelmill.zip"))
    return importlib.import_module("labelmill.labels.pyfunc").LoggedModel(folder)
