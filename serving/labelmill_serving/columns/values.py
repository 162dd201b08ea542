"""Raw values as texts, categories or numbers, however a file typed them."""

import functools
import re
import unicodedata
from collections.abc import Callable, Collection
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.dates import read_date
from labelmill_serving.columns.printing import Values, as_strings, seconds_of

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#null!", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."}
)
LONGEST_MISSING = max(map(len, MISSING))
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
QUOTED_LENGTH = 60
_WHOLE = re.compile(r"(-?\d+)\.0+")
_TRUTHS = ("false", "true")  # each at the place of its number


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
    return map_distinct(category, as_strings(values), pa.large_string())


def map_distinct(function: Callable[[str], object], strings: pa.Array, result: pa.DataType) -> pa.Array:
    """The function's result for each string, from one call for each distinct one."""
    encoded = strings.dictionary_encode()
    return pa.array(list(map(function, encoded.dictionary.to_pylist())), result).take(encoded.indices)


def normalised(strings: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """The strings in a Unicode normal form. It is Python's, so that a file and a request are normalised alike."""
    beyond_ascii = pc.invert(pc.string_is_ascii(strings))
    texts = [unicodedata.normalize(form, text) for text in strings.filter(beyond_ascii).to_pylist()]
    return pc.replace_with_mask(strings, beyond_ascii, pa.array(texts, strings.type)) if texts else strings


def as_numbers(values: Values, booleans: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The values as float64 with NaN where missing, and the positions of those that are not numbers.

    With `booleans`, the words true and false are 1 and 0, as they are in a column of that type.

    >>> as_numbers(pa.array(["1.5", "NA", "many"]))
    (array([1.5, nan, nan]), array([2]))
    """
    if pa.types.is_duration(values.type):
        values = seconds_of(values)
    elif pa.types.is_decimal(values.type):
        values = values.cast(pa.large_string()).cast(pa.float64())  # a direct cast is off by a rounding error
    if has_number_type(values) or pa.types.is_boolean(values.type):
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.empty(0, int)
    strings = as_strings(values)
    valid = pc.match_substring_regex(strings, NUMBER)
    numbers = pc.if_else(valid, strings, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    others = np.flatnonzero(~valid.to_numpy(zero_copy_only=False))
    words = others[~_is_missing(strings.take(others)).to_numpy(zero_copy_only=False)]
    if booleans and len(words):
        numbers = numbers.copy()
        places = pc.index_in(pc.utf8_lower(strings.take(words)), _in_arrow(_TRUTHS))
        numbers[words] = places.to_numpy(zero_copy_only=False)
        words = words[np.isnan(numbers[words])]
    return numbers, words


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


def share_matching(strings: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(strings, pattern)).as_py() or 0.0


def quoted(values: Values, position: int = 0) -> str:
    """One value, as a message shows it."""
    return repr(as_strings(values.slice(position, 1))[0].as_py()[:QUOTED_LENGTH])


def _is_missing(strings: pa.Array) -> pa.Array:
    return pc.is_in(pc.utf8_lower(strings), _in_arrow(MISSING))


@functools.cache
def _in_arrow(strings: Collection[str]) -> pa.Array:
    """Made on first use, since the first array that Arrow builds imports pandas, which many commands never need."""
    return pa.array(strings, pa.large_string())
