"""What every kind of column answers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.graph import Encoding
from labelmill_serving.columns.printing import Values, as_strings, json_strings
from labelmill_serving.columns.sample import Sample
from labelmill_serving.columns.values import quoted

MAX_TEXT = 20_000  # characters in one value of a request


class TooLongError(ValueError):
    """A request's value has more than `MAX_TEXT` characters."""

    def __init__(self, length: int) -> None:
        super().__init__(f"a value of {length} characters; the limit is {MAX_TEXT}.")


class UnreadableError(ValueError):
    """The value at `position` is not one that the column's kind can hold."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


class ColumnKind(ABC):
    """How columns of one kind are inferred, cleaned, encoded and described.

    A new kind is a subclass in a file of its own, listed in `kinds.py`.

    >>> from labelmill_serving.columns import KINDS
    >>> KINDS["numeric"].clean(pa.array(["1.5", "NA"])).to_pylist()
    [1.5, None]
    """

    name: ClassVar[str]  # in the config and in stored files
    plural: str  # what messages call its values
    advice: ClassVar[str] = ""  # how to write a value, for the kinds that cannot read every one
    dtype: ClassVar[type]  # of the model's input: a NumPy float type or, for strings, `object`
    shape: tuple[int, ...] = ()  # of one row of that input
    datatype: ClassVar[str] = "BYTES"  # in the Open Inference Protocol
    json_types: ClassVar[frozenset[type]]  # what `clean_json` takes
    json_expected: ClassVar[str]  # what a request may send, in words
    extreme_values: tuple[Any, Any]  # two cleaned values that training cannot have seen, which export is checked on
    group_measure: ClassVar[str] = ""  # what the report calls the numbers of `for_groups`, if they are not the values
    drift_measure: ClassVar[str] = ""  # likewise for `for_drift`
    holds_numbers: ClassVar[bool] = False  # a value is one plain number
    holds_lists: ClassVar[bool] = False
    has_categories: ClassVar[bool] = False  # values repeat, so they are counted and cached
    has_long_values: ClassVar[bool] = False  # a batch takes time and memory in step with its longest value

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "null"]}

    def variant(self, declared: bool = False, width: int | None = None) -> "ColumnKind":
        """This kind for one column, which the config may have `declared`, and whose values may have a `width`."""
        return self

    def width_of(self, values: Values) -> int | None:
        """How many numbers a value holds, for the kinds whose values must all hold as many."""
        return None

    @abstractmethod
    def recognises(self, sample: Sample) -> bool:
        """Whether a column that the config does not name is of this kind."""

    def doubt(self, values: Values) -> str | None:
        """Why the column may not have been read as its author meant."""
        return None

    def unreadable(self, values: Values) -> np.ndarray:
        """The positions of the values that this kind cannot hold."""
        return np.empty(0, int)

    def describe(self, values: Values, position: int) -> str:
        """An unreadable value, as a message shows it."""
        return quoted(values, position)

    def shown(self, values: Values) -> pa.Array:
        """Raw values as the report, the queue and an explanation show them."""
        return as_strings(values)

    @abstractmethod
    def clean(self, values: Values) -> pa.Array:
        """A file's values in this kind's own type, which `feed` takes too. Missing and unreadable ones are null."""

    @abstractmethod
    def feed(self, values: Values, strict: bool = True) -> np.ndarray:
        """A file's values as the model's input. An unreadable one raises `UnreadableError`, or else is missing."""

    @abstractmethod
    def clean_json(self, values: list[Any]) -> list[Any] | np.ndarray:
        """A fast way to what `feed_json` gives, for a request's values that are all of `json_types`."""

    def feed_json(self, values: list[Any]) -> np.ndarray:
        """A request's values of any type, read as a file's are. Raises `UnreadableError` or `TooLongError`."""
        return self.feed(json_strings(values))

    @abstractmethod
    def for_statistics(self, cleaned: pa.ChunkedArray) -> Values:
        """Cleaned values as validation's statistics take them: a float32 or a string for each row."""

    def for_groups(self, cleaned: pa.ChunkedArray) -> pa.ChunkedArray:
        """A number or a string for each row, by which the report groups the rows."""
        return cleaned

    def for_drift(self, before: pa.ChunkedArray, after: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        """What is compared of two days' cleaned values: numbers by their quantiles, and strings by their shares."""
        return self.for_groups(before), self.for_groups(after)

    def words(self, fed: Any) -> list[str]:
        """The distinct parts of one fed value that an explanation weighs, if it has parts."""
        return []

    def without(self, fed: Any, removals: Sequence[Collection[str]]) -> list[str]:
        """The value with each of these sets of its `words` taken out."""
        return []

    def takes_share_of_bag(self, fed: np.ndarray) -> bool:
        """Whether a column with these training values may add many tokens to the bag."""
        return False

    @abstractmethod
    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        """Fit an encoding on this kind's training columns, by input name, and add it to the graph."""


class NumberKind(ColumnKind):
    """A kind whose input is numbers, with NaN for a missing value."""

    singular: str  # what messages call one value

    @abstractmethod
    def parse(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The values as numbers, with NaN where missing or unreadable, and the positions of the unreadable ones."""

    def unreadable(self, values: Values) -> np.ndarray:
        return self.parse(values)[1]

    def feed(self, values: Values, strict: bool = True) -> np.ndarray:
        numbers, unreadable = self.parse(values)
        if strict and len(unreadable):
            position = int(unreadable[0])
            message = f"expected {self.singular}, got {self.describe(values, position)}. {self.advice}"
            raise UnreadableError(position, message)
        with np.errstate(over="ignore"):  # a number that is too large becomes infinite, which the model clips
            return numbers.astype(self.dtype, copy=False)

    def for_statistics(self, cleaned: pa.ChunkedArray) -> Values:
        """The statistics are kept in float32, and hold squares."""
        return pa.array(np.clip(self.for_groups(cleaned).to_numpy(), -1e18, 1e18), pa.float32(), from_pandas=True)


class StringKind(ColumnKind):
    """A kind whose input is a string, with "" for a missing value."""

    dtype = object
    extreme_values: tuple[Any, Any] = ("\N{SNOWMAN} ΑΓΝΩΣΤΟ 未知", "%")

    @abstractmethod
    def spell(self, values: Values) -> pa.Array:
        """A file's values as the strings that the model sees."""

    def clean(self, values: Values) -> pa.Array:
        strings = self.spell(values)
        return pc.if_else(pc.equal(strings, ""), None, strings)

    def feed(self, values: Values, strict: bool = True) -> np.ndarray:
        return self.spell(values).to_numpy(zero_copy_only=False)

    def feed_json(self, values: list[Any]) -> np.ndarray:
        strings = json_strings(values)
        for text in strings.drop_null().to_pylist():
            within_limit(text)
        return self.feed(strings)

    def for_statistics(self, cleaned: pa.ChunkedArray) -> Values:
        return pc.utf8_slice_codeunits(self.for_groups(cleaned), 0, 200).cast(pa.string())


def within_limit(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise TooLongError(len(text))
    return text
