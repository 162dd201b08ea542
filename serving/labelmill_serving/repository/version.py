"""The files of one version."""

import datetime as dt
from typing import ClassVar, Self

from pydantic import Field, model_validator

from labelmill_serving.columns import Column
from labelmill_serving.embedding import TextEncoder
from labelmill_serving.repository.files import Document
from labelmill_serving.repository.history import now

MODEL_FILE = "model.onnx"
METADATA_FILE = "metadata.json"
TRAINED_FILE = "trained_keys.npy"
REFERENCE_FILE = "reference.parquet"  # a few rows under the inputs' names, and the scores that Keras gave them
CATEGORIES_FILE = "categories.json"


class Categories(Document):
    """The values that a version knows."""

    known: dict[str, list[str]]  # by column
    spellings: dict[str, list[str]] = {}  # other values that stand for known ones, such as 5.0 for 5

    def seen(self, column: str) -> list[str]:
        """Any other value of the column is unseen."""
        return self.known[column] + self.spellings.get(column, [])


class Metadata(Document):
    """What is known of one version when it is exported."""

    NEWEST: ClassVar[int] = 2

    name: str
    date: dt.date
    created_at: dt.datetime = Field(default_factory=now)
    fingerprint: str
    sha256: str
    columns: list[Column]
    classes: list[str] = []
    text_encoder: TextEncoder | None = None
    trained_days: list[dt.date]
    trained_rows: int
    parameters: int
    calibrated: bool  # if not, scores rank rows and are not probabilities
    score_quantiles: dict[str, float]
    source_weights: dict[str, float]

    def needs_beyond(self, other: "Metadata") -> str:
        """In words, the columns that this version needs and that callers of the other may not send."""
        sent = {(column.name, column.type.datatype, column.width) for column in other.columns}
        new = [column for column in self.columns if (column.name, column.type.datatype, column.width) not in sent]
        return ", ".join(map(_described, new))

    @model_validator(mode="after")
    def _format_that_it_needs(self) -> Self:
        """A release that reads only format 1 could not score this version, so it must refuse it."""
        if self.text_encoder:
            self.format = 2
        return self


def _described(column: Column) -> str:
    width = f" with {column.width} numbers" if column.width else ""
    return f"the {column.kind} column {column.name!r}{width}"
