"""What `mlflow.pyfunc.load_model` runs. Logged models import this module and its class by name, so both stay."""

import json
from pathlib import Path
from typing import Any

from labelmill.integrations.mlflow_model import VERSION_FILE
from labelmill.labels.predicting import Predictor
from labelmill.tables.frames import Frame
from labelmill_serving import Scorer
from labelmill_serving.repository import CATEGORIES_FILE, MODEL_FILE, Categories


class LoggedModel:
    """It has no threshold: a logged model never changes, and a threshold does every day."""

    def __init__(self, folder: Path) -> None:
        self._predictor = Predictor(
            scorer=Scorer(folder / MODEL_FILE),
            categories=Categories.read(folder / CATEGORIES_FILE),
            version=json.loads((folder / VERSION_FILE).read_text())["version"],
            id=None,
        )

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """The columns of `labelmill.predict` for a DataFrame, with its index in place of the id."""
        frame = Frame.of(model_input, "the table")
        return frame.in_kind(self._predictor.score_frame(frame))
