"""A column's kind: how it is inferred, and what its values become."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns import Kind, as_categories, as_numbers, as_texts

SAMPLE = 20_000
TEXT_WORDS = 3
TEXT_DISTINCT = 0.3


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
    if len(as_numbers(present)[1]) <= 0.02 * len(present):
        is_code = pc.any(pc.match_substring_regex(present, r"^0\d+$")).as_py()
        return "categorical" if is_code else "numeric"
    words = pc.mean(pc.list_value_length(pc.utf8_split_whitespace(present))).as_py()
    varied = len(present.unique()) > min(TEXT_DISTINCT * len(present), 1000)
    return "text" if words >= TEXT_WORDS and varied else "categorical"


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
