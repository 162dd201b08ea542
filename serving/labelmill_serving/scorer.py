"""Runs an exported model with ONNX Runtime."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from labelmill_serving.columns import Column, feeds
from labelmill_serving.embedding import TEXT_ENCODER_KEY, Embeddings, TextEncoder, open_embeddings
from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.sessions import open_session as open_session
from labelmill_serving.sessions import usable_cores as usable_cores

COLUMNS_KEY = "labelmill.columns"
CLASSES_KEY = "labelmill.classes"
COLUMNS = TypeAdapter(list[Column])
TOLERANCE = 1e-5  # between any two ways of scoring one row
BATCH_ROWS = 2048
BATCH_CHARACTERS = 2_000_000


def as_scores(probabilities: np.ndarray) -> np.ndarray:
    """(rows, classes) as a model's file gives them: whole, or for two classes the second's alone, as (rows,)."""
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities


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
    """An exported model, ready to score raw columns.

    The ONNX file is all that it needs, unless the model has a text encoder: that one's files must lie beside it.

    Args:
        path: A version's `model.onnx`.
        threads: How many threads score one batch. By default, the usable cores up to 8.
        cache: A file in which to keep the text encoder's vectors. With one, the encoder may also use a GPU.

    Attributes:
        columns: The columns that the model needs, each with its `name` and `kind`.
        classes: The classes' names, or an empty list if its two have none.
        sha256: The checksum of the file.
        text_encoder: Its `name`, `revision` and `width`, or None if the model has none.

    Example:
        >>> scorer = Scorer(".labelmill/models/churn/4/model.onnx")  # doctest: +SKIP
        >>> scorer.score(pa.table({"amount": [120.5, None], "plan": ["pro", "free"]}))  # doctest: +SKIP
        array([0.73, 0.08], dtype=float32)
    """

    def __init__(self, path: str | Path, threads: int | None = None, cache: Path | None = None) -> None:
        content = Path(path).read_bytes()
        try:
            self._session = open_session(content, threads)
            properties = self._session.get_modelmeta().custom_metadata_map
            described = properties[COLUMNS_KEY]
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise DamagedError(
                f"{path} does not load as a labelmill model ({error}). Restore it, or roll back."
            ) from error
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.classes: list[str] = json.loads(properties.get(CLASSES_KEY, "[]"))
        try:
            self.columns = COLUMNS.validate_json(described)
            encoder = properties.get(TEXT_ENCODER_KEY)
            self.text_encoder = TextEncoder.model_validate_json(encoder) if encoder else None
        except ValidationError as error:
            raise InputError(f"{path} has columns that this labelmill cannot read. Upgrade labelmill.") from error
        self._texts = [column.input for column in self.columns if column.type.has_long_values]
        self._embeddings: Embeddings | None = None
        if self.text_encoder:
            self._embeddings = open_embeddings(self.text_encoder, Path(path).parent, self.columns, cache, threads)

    def score(self, table: pa.Table, first_row: int = 1) -> np.ndarray:
        """Scores in [0, 1], for a table of raw values: (rows,), or (rows, classes) for more than two classes.

        Columns that the model does not use are ignored. A column `meta.n` may be a field of a column `meta`.
        `first_row` numbers the rows in messages.
        """
        return self.run(feeds(table, self.columns, first_row))

    def run(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        """Scores as `score` gives them, for arrays that already have the inputs' names, types and shapes."""
        texts = [inputs[name] for name in self._texts]
        if not texts and 0 < len(next(iter(inputs.values()))) <= BATCH_ROWS:
            return self._run_batch(inputs)
        if not texts or len(texts[0]) <= BATCH_ROWS:
            return self._run_in_order(inputs)
        # A batch is padded to its longest text, so texts of like length go together.
        order = np.argsort([sum(map(len, row)) for row in zip(*texts, strict=True)], kind="stable")
        scores = self._run_in_order({name: values[order] for name, values in inputs.items()})
        return scores[np.argsort(order)]

    def with_vectors(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """`inputs` and the text encoder's vectors, if there is one, so that `run` need not compute them again."""
        return self._embeddings.added_to(inputs) if self._embeddings else inputs

    def _run_in_order(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        parts = [self._run_batch(batch) for batch in batches(inputs, self.columns)]
        empty = as_scores(np.empty((0, len(self.classes) or 2), np.float32))
        return parts[0] if len(parts) == 1 else np.concatenate([empty, *parts])

    def _run_batch(self, batch: dict[str, np.ndarray]) -> np.ndarray:
        return self._session.run(["score"], self._embeddings.added_to(batch) if self._embeddings else batch)[0]
