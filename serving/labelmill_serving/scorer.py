"""Runs an exported model with ONNX Runtime."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from labelmill_serving.columns import Column, feeds
from labelmill_serving.errors import DamagedError, InputError

COLUMNS_KEY = "labelmill.columns"
CLASSES_KEY = "labelmill.classes"
COLUMNS = TypeAdapter(list[Column])
TOLERANCE = 1e-5  # between any two ways of scoring one row
BATCH_ROWS = 2048
BATCH_CHARACTERS = 2_000_000


def as_scores(probabilities: np.ndarray) -> np.ndarray:
    """(rows, classes) as a model's file gives them: whole, or for two classes the second's alone, as (rows,)."""
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_session(model: bytes, threads: int | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    # Left to itself, ONNX Runtime counts the host's cores and pins threads to ones we may not use.
    options.intra_op_num_threads = threads or min(usable_cores(), 8)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # failures arrive as exceptions
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def batches(inputs: dict[str, np.ndarray], columns: list[Column]) -> Iterator[dict[str, np.ndarray]]:
    """Split the inputs so that memory stays bounded: texts are padded to the longest in their batch."""
    rows = len(next(iter(inputs.values())))
    texts = [inputs[column.input] for column in columns if column.type.has_long_values]
    start = 0
    while start < rows:
        size = min(BATCH_ROWS, rows - start)
        for text in texts:
            longest = np.maximum.accumulate([len(value) for value in text[start : start + size]])
            size = max(1, int((longest * np.arange(1, size + 1) <= BATCH_CHARACTERS).sum()))
        yield inputs if size == rows else {name: values[start : start + size] for name, values in inputs.items()}
        start += size


class Scorer:
    """An exported model, ready to score raw columns. The ONNX file is all that it needs.

    Args:
        path: A version's `model.onnx`.
        threads: How many threads score one batch. By default, the usable cores up to 8.

    Attributes:
        columns: The columns that the model needs, each with its `name` and `kind`.
        classes: The classes' names, or an empty list if its two have none.

    Example:
        >>> scorer = Scorer(".labelmill/models/churn/4/model.onnx")  # doctest: +SKIP
        >>> scorer.score(pa.table({"amount": [120.5, None], "plan": ["pro", "free"]}))  # doctest: +SKIP
        array([0.73, 0.08], dtype=float32)
    """

    def __init__(self, path: str | Path, threads: int | None = None) -> None:
        content = Path(path).read_bytes()
        try:
            self._session = open_session(content, threads)
            described = self._session.get_modelmeta().custom_metadata_map[COLUMNS_KEY]
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise DamagedError(
                f"{path} does not load as a labelmill model ({error}). Restore it, or roll back."
            ) from error
        self.classes: list[str] = json.loads(self._session.get_modelmeta().custom_metadata_map.get(CLASSES_KEY, "[]"))
        try:
            self.columns = COLUMNS.validate_json(described)
        except ValidationError as error:
            raise InputError(f"{path} has columns that this labelmill cannot read. Upgrade labelmill.") from error

    def score(self, table: pa.Table, first_row: int = 1) -> np.ndarray:
        """Scores in [0, 1], for a table of raw values: (rows,), or (rows, classes) for more than two classes.

        Columns that the model does not use are ignored. A column `meta.n` may be a field of a column `meta`.
        `first_row` numbers the rows in messages.
        """
        return self.run(feeds(table, self.columns, first_row))

    def run(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        """Scores as `score` gives them, for arrays that already have the inputs' names, types and shapes."""
        parts = [self._session.run(["score"], batch)[0] for batch in batches(inputs, self.columns)]
        empty = as_scores(np.empty((0, len(self.classes) or 2), np.float32))
        return parts[0] if len(parts) == 1 else np.concatenate([empty, *parts])
