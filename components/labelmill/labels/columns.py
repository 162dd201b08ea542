"""Columns that the tables of scores and of labels share."""

from typing import Any

import numpy as np
import pyarrow as pa


def named(labels: np.ndarray, classes: list[str]) -> pa.Array:
    """Positions as their classes' names, if those have any."""
    return pa.array(classes, pa.string()).take(labels) if classes else pa.array(labels)


def with_ids(id_name: str, ids: pa.Array | pa.ChunkedArray, columns: dict[str, Any]) -> pa.Table:
    """The ids, then the columns. Those keep their names, so an id that has one of them gives way.

    >>> with_ids("label", pa.array(["a"]), {"label": ["bug"]}).column_names
    ['id label', 'label']
    """
    return pa.table({f"id {id_name}" if id_name in columns else id_name: ids} | columns)
