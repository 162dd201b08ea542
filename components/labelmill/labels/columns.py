"""Columns that the tables of scores and of labels share."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from labelmill.tables.names import find_column
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings


def named(labels: np.ndarray, classes: list[str]) -> pa.Array:
    """Positions as their classes' names, if those have any."""
    return pa.array(classes, pa.string()).take(labels) if classes else pa.array(labels)


def with_ids(id_name: str, ids: pa.Array | pa.ChunkedArray, columns: dict[str, Any]) -> pa.Table:
    """The ids, then the columns. Those keep their names, so an id that has one of them gives way.

    >>> with_ids("label", pa.array(["a"]), {"label": ["bug"]}).column_names
    ['id label', 'label']
    """
    return pa.table({f"id {id_name}" if id_name in columns else id_name: ids} | columns)


def kept_columns(
    table: pa.Table,
    where: str,
    names: Sequence[str],
    id_name: str | None,
    taken: Collection[str],
    as_text: bool = False,
) -> dict[str, Any]:
    """The input's columns that go beside the answers. Commas part names, unless a column is named with them.

    >>> list(kept_columns(pa.table({"id": [1], "age": [41], "score": [7]}), "rows", ["id,age,score"], "id", ["score"]))
    ['age', 'input score']
    """
    kept = {}
    for given in names:
        for name in [given] if find_column(table, given) else given.split(","):
            found = find_column(table, name.strip(), name)
            if found is None:
                raise InputError(
                    f"{where} has no column {name!r} to keep. Its columns are "
                    f"{', '.join(map(repr, table.column_names[:30]))}."
                )
            if id_name is None or found != find_column(table, id_name):
                values = table[found]
                kept[f"input {name}" if name in taken else name.strip()] = as_strings(values) if as_text else values
    return kept
