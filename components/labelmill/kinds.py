"""A column's kind: how it is inferred, and what its values become."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns import Kind, as_categories, as_numbers, as_texts
from labelmill_serving.dates import readings

SAMPLE = 20_000
TEXT_WORDS = 3
TEXT_DISTINCT = 0.3
FEW_VALUES = 20
WITH_UNIT = r"^(?:[$€£¥] ?[+-]?\d[\d,.]*|[+-]?\d[\d,.]* ?(?:[%$€£¥]|\pL{1,4}))$"


def infer_kind(values: pa.ChunkedArray) -> Kind | None:
    """None when there are no values to judge by.

    >>> [infer_kind(pa.chunked_array([v])) for v in (["1.5", "NA"], ["007", "12"], [True], [""])]
    ['numeric', 'categorical', 'categorical', None]
    """
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return None if np.isnan(as_numbers(values)[0]).all() else "numeric"
    present = as_texts(values)
    present = as_categories(present.filter(pc.not_equal(present, ""))[:SAMPLE])
    if not len(present):
        return None
    # A few stray words among numbers are a fault for validation to name, not a different kind.
    numbers, words = as_numbers(present)
    measured = len(np.unique(numbers)) > FEW_VALUES
    if len(words) <= (0.2 if measured else 0.02) * len(present):
        is_code = pc.any(pc.match_substring_regex(present, r"^0\d+$")).as_py()
        return "categorical" if is_code else "numeric"
    length = pc.mean(pc.list_value_length(pc.utf8_split_whitespace(present))).as_py()
    varied = len(present.unique()) > min(TEXT_DISTINCT * len(present), 1000)
    return "text" if length >= TEXT_WORDS and varied else "categorical"


def doubt(values: pa.ChunkedArray) -> str | None:
    """Why a categorical column may not have been read as its author meant."""
    distinct = as_categories(values[:SAMPLE]).unique()
    dates = distinct.filter(pc.match_substring_regex(distinct, r"^\d\d?/\d\d?/\d{4}")).to_pylist()
    if unclear := next((text for text in dates if len(readings(text)) > 1), None):
        return f"{unclear!r} could have the day or the month first, so it is kept as typed. Write dates as YYYY-MM-DD."
    amounts = distinct.filter(pc.match_substring_regex(distinct, WITH_UNIT))
    if len(amounts) > max(FEW_VALUES, 0.8 * len(distinct)):
        return f"values such as {amounts[0].as_py()[:60]!r} are read as categories. If they are amounts, drop the unit."
    return None


def typed(table: pa.Table, kinds: dict[str, Kind]) -> pa.Table:
    """Numbers as float64 and the rest as strings. Missing values, and words among numbers, are null."""
    columns = {}
    for name, kind in kinds.items():
        if kind == "numeric":
            columns[name] = pa.array(as_numbers(table[name])[0], from_pandas=True)
        else:
            strings = as_categories(table[name]) if kind == "categorical" else as_texts(table[name])
            columns[name] = pc.if_else(pc.equal(strings, ""), None, strings)
    return pa.table(columns)
