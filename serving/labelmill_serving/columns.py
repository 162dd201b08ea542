"""Raw values as a model's inputs. Training, batch scoring and the server all convert them here."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from labelmill_serving.dates import read_date
from labelmill_serving.errors import InputError

Kind = Literal["numeric", "categorical", "text"]

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#null!", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_WHOLE = re.compile(r"(-?\d+)\.0+")


class Column(BaseModel):
    """A feature, and the name of the ONNX input that takes it."""

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    input: str


def category(value: object) -> str:
    """One spelling for a category, however a file typed it. The empty string is a missing value.

    >>> [category(value) for value in (5, 5.0, " 5.0", "007", True, "TRUE", None, "NULL")]
    ['5', '5', '5', '007', 'true', 'true', '', '']
    """
    text = str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value).strip()
    lower = text.lower()
    if lower in MISSING:
        return ""
    if lower in ("true", "false"):
        return lower
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else str(read_date(text) or text)


def as_strings(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any scalar column as trimmed strings, with "" for null."""
    if pa.types.is_floating(values.type):  # Arrow would print 1e+15 for a whole number
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        integers = pc.if_else(whole, values, None).cast(pa.int64(), safe=False)
        values = pc.coalesce(integers.cast(pa.string()), pc.if_else(pc.is_nan(values), None, values).cast(pa.string()))
    strings = pc.utf8_trim_whitespace(values.cast(pa.large_string())).fill_null("")
    return strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings


def as_texts(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same, with "" for every spelling of a missing value."""
    strings = as_strings(values)
    start = pc.utf8_lower(pc.utf8_slice_codeunits(strings, 0, 1 + max(map(len, MISSING))))
    return pc.if_else(pc.is_in(start, pa.array(MISSING, pa.large_string())), pa.scalar("", pa.large_string()), strings)


def as_categories(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    encoded = as_strings(values).dictionary_encode()
    spellings = pa.array([category(value) for value in encoded.dictionary.to_pylist()], pa.large_string())
    return spellings.take(encoded.indices)


def as_numbers(values: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The values as float64 with NaN where missing, and the positions of those that are not numbers."""
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.empty(0, int)
    strings = as_strings(values)
    valid = pc.match_substring_regex(strings, NUMBER)
    numbers = pc.if_else(valid, strings, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    others = np.flatnonzero(~valid.to_numpy(zero_copy_only=False))
    missing = pc.is_in(pc.utf8_lower(strings.take(others)), pa.array(MISSING, pa.large_string()))
    return numbers, others[~missing.to_numpy(zero_copy_only=False)]


def as_float32(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # the model clips infinities
        return numbers.astype(np.float32)


def feeds(table: pa.Table, columns: list[Column], first_row: int = 1) -> dict[str, np.ndarray]:
    """The ONNX inputs for a table of raw values. `first_row` numbers the rows in messages."""
    absent = [column.name for column in columns if column.name not in table.column_names]
    if absent:
        raise InputError(
            f"the model needs the column {', '.join(map(repr, absent))}, and the columns are "
            f"{', '.join(table.column_names[:30])}. Add it; its values may be empty."
        )
    inputs = {}
    for column in columns:
        values = table[column.name]
        if column.kind == "numeric":
            numbers, junk = as_numbers(values)
            if len(junk):
                raise InputError(
                    f"column {column.name!r}, row {junk[0] + first_row}: expected a number, got "
                    f"{str(values[junk[0]].as_py())[:60]!r}. Write a number such as 1234.5, or nothing."
                )
            inputs[column.input] = as_float32(numbers)
        else:
            strings = as_categories(values) if column.kind == "categorical" else as_texts(values)
            inputs[column.input] = strings.to_numpy(zero_copy_only=False)
    return inputs
