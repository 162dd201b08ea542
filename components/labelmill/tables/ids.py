"""Row ids, as files spell them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving import InputError
from labelmill_serving.columns import as_strings


def spell(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Ids as strings, so that 12, 12.0 and "12" are one id and "012" is another.

    The apostrophe that guards an exported id against spreadsheets is not part of it.
    """
    return pc.replace_substring_regex(as_strings(values), r"^(?:(-?\d+)\.0$|'+([=+\-@]))", r"\1\2")


def read_ids(table: pa.Table, column: str, file: str) -> pa.Array:
    values = table[column]
    ids = spell(values)
    rounded = pc.match_substring_regex(ids, r"^\d[.,]\d+[eE]\+\d\d$")
    if pa.types.is_floating(values.type):
        significand_bits = 53 if values.type == pa.float64() else 24
        rounded = pc.greater_equal(pc.abs(values), 2.0**significand_bits)
    row = pc.index(rounded, True).as_py()
    if row >= 0:
        raise InputError(
            f"{file}, column {column!r}, row {row + 1}: the id {ids[row].as_py()} was stored as a floating-point "
            "number, which rounds long ids. Write the file again from its source, with the ids as text."
        )
    empty = pc.index(ids, "").as_py()
    if empty >= 0:
        raise InputError(f"{file}, column {column!r}, row {empty + 1}: the id is empty. Give each row an id.")
    return ids


def first_repeat(values: np.ndarray) -> tuple[int, int] | None:
    """The positions of the first value that comes a second time.

    >>> first_repeat(np.array([7, 8, 9, 8]))
    (1, 3)
    """
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1])
    if not len(repeats):
        return None
    first = repeats[np.argmin(order[repeats + 1])]
    return int(order[first]), int(order[first + 1])
