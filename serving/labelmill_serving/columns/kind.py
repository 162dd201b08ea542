"""What every kind of column answers."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.graph import Encoding
from labelmill_serving.columns.sample import Sample
from labelmill_serving.columns.values import Values

MAX_TEXT = 20_000  # characters in one value of a request


class TooLongError(ValueError):
    """A request's value has more than `MAX_TEXT` characters."""

    def __init__(self, length: int) -> None:
        super().__init__(f"a value of {length} characters; the limit is {MAX_TEXT}.")


class ColumnKind(ABC):
    """How columns of one kind are inferred, cleaned, encoded and described.

    A new kind is a subclass in a file of its own, listed in `kinds.py`.

    >>> from labelmill_serving.columns import KINDS
    >>> KINDS["numeric"].clean(pa.array(["1.5", "NA"])).to_pylist()
    [1.5, None]
    """

    name: ClassVar[str]  # in the config and in stored files
    plural: ClassVar[str]  # what messages call its values
    dtype: ClassVar[type]  # of the model's input: `np.float32` or, for strings, `object`
    json_types: ClassVar[frozenset[type]]  # what a request may send
    json_expected: ClassVar[str]  # the same in words
    extreme_values: ClassVar[tuple[Any, Any]]  # two that training cannot have seen, which export is checked on
    has_categories: ClassVar[bool] = False  # values repeat, so they are counted and cached
    has_long_values: ClassVar[bool] = False  # a batch takes time and memory in step with its longest value

    @property
    def holds_numbers(self) -> bool:
        return self.dtype is not object

    @property
    def datatype(self) -> str:
        """The input's datatype in the Open Inference Protocol."""
        return "FP32" if self.holds_numbers else "BYTES"

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": ["number" if self.holds_numbers else "string", "null"]}

    @abstractmethod
    def recognises(self, sample: Sample) -> bool:
        """Whether a column that the config does not name is of this kind."""

    def doubt(self, values: Values) -> str | None:
        """Why the column may not have been read as its author meant."""
        return None

    def unreadable(self, values: Values) -> np.ndarray:
        """The positions of the values that this kind cannot hold."""
        return np.empty(0, int)

    @abstractmethod
    def clean(self, values: Values) -> pa.Array:
        """A file's values in this kind's own type. Those that are missing or unreadable are null."""

    @abstractmethod
    def feed(self, values: Values) -> np.ndarray:
        """A file's values as the model's input, of shape (rows,). Raises `UnreadableError`."""

    @abstractmethod
    def clean_json(self, values: list[Any]) -> list[Any]:
        """A request's values, all of `json_types`, as `feed` would give them. Raises `TooLongError`."""

    @abstractmethod
    def for_statistics(self, cleaned: pa.ChunkedArray) -> Values:
        """Cleaned values as validation's statistics take them."""

    def for_drift(self, cleaned: pa.ChunkedArray) -> pa.ChunkedArray:
        """What is compared between days: numbers by their quantiles, and strings by their shares."""
        return cleaned

    def takes_share_of_bag(self, fed: np.ndarray) -> bool:
        """Whether a column with these training values may add many tokens to the bag."""
        return False

    @abstractmethod
    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        """Fit an encoding on this kind's training columns, by input name, and add it to the graph."""


class UnreadableError(ValueError):
    """The value at `position` is not one that the column's kind can hold."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


class StringKind(ColumnKind):
    """A kind whose input is a string, with "" for a missing value."""

    dtype = object
    extreme_values = ("\N{SNOWMAN} ΑΓΝΩΣΤΟ 未知", "%")

    @abstractmethod
    def spell(self, values: Values) -> pa.Array:
        """A file's values as the strings that the model sees."""

    def clean(self, values: Values) -> pa.Array:
        strings = self.spell(values)
        return pc.if_else(pc.equal(strings, ""), None, strings)

    def feed(self, values: Values) -> np.ndarray:
        return self.spell(values).to_numpy(zero_copy_only=False)

    def for_statistics(self, cleaned: pa.ChunkedArray) -> Values:
        return pc.utf8_slice_codeunits(cleaned, 0, 200).cast(pa.string())


def within_limit(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise TooLongError(len(text))
    return text
