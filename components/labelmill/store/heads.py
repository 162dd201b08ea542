"""The start of a long column, which stands for all of it where only a sample of its values is looked at."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns import as_numbers, as_texts
from labelmill_serving.columns.printing import Values, decoded, is_list, whole
from labelmill_serving.columns.sample import SAMPLE_ROWS
from labelmill_serving.columns.values import has_number_type


def head_of(parts: Iterable[Values]) -> Values:
    """The first part, and enough later values that are not missing for a kind to be inferred as from the whole.

    >>> head_of([pa.array(["", "NA"]), pa.array(["", "7"])]).to_pylist()
    ['', 'NA', '7']
    """
    remaining = iter(parts)
    first = next(remaining)
    later: list[pa.Array] = []
    present = 0
    for part in remaining:
        if not later:
            present = len(_present(first))
        if present >= SAMPLE_ROWS:
            break
        later.append(_present(part))
        present += len(later[-1])
    return pa.chunked_array([whole(decoded(first)), *later]) if later else first


def _present(values: Values) -> pa.Array:
    values = whole(decoded(values))
    if has_number_type(values):
        return values.filter(~np.isnan(as_numbers(values)[0]))
    if is_list(values):
        return values.filter(pc.greater(pc.list_value_length(values), 0))
    return values.filter(pc.not_equal(as_texts(values), ""))
