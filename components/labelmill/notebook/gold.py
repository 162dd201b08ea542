"""The `gold` argument: a column with gaps, or a table of ids and labels."""

from typing import Any

import numpy as np
import pyarrow as pa

from labelmill import tables
from labelmill.notebook.aligning import aligned
from labelmill.notebook.features import Features
from labelmill.tables.arrays import as_arrow, is_from
from labelmill.tables.frames import Frame, is_table
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

GOLD = "gold"


def gold_cells(gold: Any, features: Features, notes: list[str]) -> tuple[str | None, pa.Array]:
    """The name that the labels came under, if any, and a cell for each row of the features."""
    if gold is None:
        return None, pa.nulls(len(features))
    if is_table(gold):
        table = aligned(Frame.of(gold, GOLD), features, notes, may_lack_rows=True)
        name = table.column_names[0] if table.num_columns == 1 else tables.find_column(table, "label")
        if name is None:
            raise InputError(
                f"gold has no column 'label'; besides any id it has {', '.join(map(repr, table.column_names[:20]))}. "
                "Pass the id and the labels alone."
            )
        return name, table[name].combine_chunks()
    is_column = isinstance(gold, list | tuple | pa.Array | pa.ChunkedArray) or is_from(gold, "pandas", "Index")
    if not is_column and getattr(gold, "ndim", None) != 1:
        got = f"an array of shape {gold.shape}" if isinstance(gold, np.ndarray) else type(gold).__name__
        advice = f" For a column of features, pass features[{gold!r}]." if isinstance(gold, str) else ""
        raise InputError(f"gold must be a Series, an array, a list, or a table of id and label, got {got}.{advice}")
    frame = Frame(pa.table({GOLD: as_arrow(gold)}), GOLD)
    return None, aligned(frame, features, notes, may_lack_rows=True)[GOLD].combine_chunks()


def refuse_signs(cells: pa.Array, labels: np.ndarray, class_count: int) -> None:
    """In gold of 1 and -1 alone, -1 may be the other class."""
    is_all_positive = class_count == 2 and (labels == 1).any() and not (labels == 0).any()
    if is_all_positive and "-1" in as_strings(cells).unique().to_pylist():
        raise InputError(
            "gold has -1 and no label of the first class, so -1 could mean negative, or no label. "
            "Write 0 for negative, and None for no label."
        )
