"""Raw values as strings, categories or numbers, however a file typed them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.dates import read_date
from labelmill_serving.columns.printing import Values, as_strings

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#null!", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)
LONGEST_MISSING = max(map(len, MISSING))
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_WHOLE = re.compile(r"(-?\d+)\.0+")


def category(value: object) -> str:
    """One spelling for a category, however a file typed it. The empty string is a missing value.

    >>> [category(value) for value in (5, 5.0, " 5.0", "007", True, "TRUE", None, "NULL")]
    ['5', '5', '5', '007', 'true', 'true', '', '']
    """
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        value = int(value)
    text = str(value).strip()
    lower = text.lower()
    if lower in MISSING:
        return ""
    if lower in ("true", "false"):
        return lower
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return str(read_date(text) or text)


def as_texts(values: Values) -> pa.Array:
    """Trimmed strings, with "" for every spelling of a missing value.

    >>> as_texts(pa.array([" Hello ", "N/A", None])).to_pylist()
    ['Hello', '', '']
    """
    strings = as_strings(values)
    starts = pc.utf8_slice_codeunits(strings, 0, LONGEST_MISSING + 1)  # spares lower-casing whole texts
    return pc.if_else(_is_missing(starts), pa.scalar("", pa.large_string()), strings)


def as_categories(values: Values) -> pa.Array:
    """Each value as `category` spells it.

    >>> as_categories(pa.array(["5.0", "TRUE", "null"])).to_pylist()
    ['5', 'true', '']
    """
    encoded = as_strings(values).dictionary_encode()
    spellings = pa.array([category(value) for value in encoded.dictionary.to_pylist()], pa.large_string())
    return spellings.take(encoded.indices)


def as_numbers(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """The values as float64 with NaN where missing, and the positions of those that are not numbers.

    >>> as_numbers(pa.array(["1.5", "NA", "many"]))
    (array([1.5, nan, nan]), array([2]))
    """
    casts_directly = not (pa.types.is_decimal(values.type) or pa.types.is_duration(values.type))
    if (has_number_type(values) and casts_directly) or pa.types.is_boolean(values.type):
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.empty(0, int)
    strings = as_strings(values)
    valid = pc.match_substring_regex(strings, NUMBER)
    numbers = pc.if_else(valid, strings, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    others = np.flatnonzero(~valid.to_numpy(zero_copy_only=False))
    missing = _is_missing(strings.take(others)).to_numpy(zero_copy_only=False)
    return numbers, others[~missing]


def as_float32(numbers: np.ndarray) -> np.ndarray:
    """Numbers as a model takes them. One that is too large becomes infinite, which the model clips.

    >>> as_float32(np.array([0.5, 1e300])).tolist()
    [0.5, inf]
    """
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32)


def has_number_type(values: Values) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(test(values.type) for test in tests)


def _is_missing(strings: pa.Array) -> pa.Array:
    return pc.is_in(pc.utf8_lower(strings), pa.array(MISSING, pa.large_string()))
