"""A column of pandas, Polars, NumPy or plain Python as Arrow values. Neither pandas nor Polars is imported here."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from labelmill_serving.columns import as_strings

NOT_CONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)
SEQUENCES = (list, tuple, np.ndarray)
SETS = (set, frozenset)
NUMBERS = (int, float, np.integer, np.floating)


def is_from(value: object, library: str, *classes: str) -> bool:
    """Whether it is of one of a library's classes. If it is, its owner has imported that library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in classes))


def as_arrow(values: Any) -> pa.Array | pa.ChunkedArray:
    """One column. None, NaN, NaT and pandas' NA are null, and a column of several types is printed.

    >>> as_arrow([1, 2.5, float("nan")]).to_pylist()
    [1.0, 2.5, None]
    >>> as_arrow([1.0, "many", True, None]).to_pylist()
    ['1', 'many', 'true', None]
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if is_from(values, "polars", "Series"):
        return _from_polars(values)
    if is_from(values, "pandas", "Series", "Index", "Categorical") or hasattr(values, "dtype"):
        return _from_typed(values)
    return _from_objects(values)


def _from_polars(series: Any) -> pa.Array:
    polars = sys.modules["polars"]
    if series.dtype in (polars.Object, polars.Int128):  # Arrow has neither
        return _from_objects(series.to_list())
    return series.to_arrow(compat_level=polars.CompatLevel.oldest())


def _from_typed(values: Any) -> pa.Array | pa.ChunkedArray:
    """Of pandas or NumPy."""
    if is_from(values.dtype, "pandas", "CategoricalDtype"):
        codes = np.asarray(getattr(values, "cat", values).codes)
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), _whole(values.dtype.categories))
    # Arrow would take a column of objects for the type of its first one, and a period for a count.
    if values.dtype != object and not is_from(values.dtype, "pandas", "PeriodDtype", "IntervalDtype"):
        try:
            return pa.array(values, from_pandas=True)
        except NOT_CONVERTIBLE:  # such as sparse or complex numbers
            pass
    return _from_objects(values)


def _whole(values: Any) -> pa.Array:
    converted = as_arrow(values)
    return converted.combine_chunks() if isinstance(converted, pa.ChunkedArray) else converted


def _from_objects(values: Iterable[Any]) -> pa.Array:
    cells = [None if _is_gap(cell) else _plain(cell) if isinstance(cell, SETS) else cell for cell in values]
    rows_by_family = defaultdict(list)
    for row, cell in enumerate(cells):
        if cell is not None:
            rows_by_family[_family(type(cell))].append(row)
    if len(rows_by_family) < 2:
        return _of_one_family(cells)
    # Each value is printed as it would be in a column of its own type, so its neighbours cannot change its score.
    printed = np.full(len(cells), None)
    for rows in rows_by_family.values():
        printed[rows] = as_strings(_of_one_family([cells[row] for row in rows])).to_pylist()
    return pa.array(printed, pa.large_string())


def _is_gap(cell: object) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(np.isnan(cell))
    return cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType")


def _family(kind: type) -> object:
    """The types of one family can share a column."""
    for family in ((bool, np.bool_), str, NUMBERS, SEQUENCES):
        if issubclass(kind, family):
            return family
    return kind


def _of_one_family(cells: list[Any]) -> pa.Array:
    for attempt in (lambda cell: cell, _plain):
        try:
            return pa.array([attempt(cell) for cell in cells], from_pandas=True)
        except NOT_CONVERTIBLE:
            continue
    return pa.array([_printed(_plain(cell)) for cell in cells], pa.large_string())


def _plain(cell: Any) -> Any:
    """Without NumPy's types, and with a set in a fixed order."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, SETS):
        cell = sorted(cell, key=str)
    if isinstance(cell, list | tuple):
        return [_plain(member) for member in cell]
    if isinstance(cell, dict):
        return {str(key): _plain(field) for key, field in cell.items()}
    return None if _is_gap(cell) else cell


def _printed(cell: object) -> str | None:
    if cell is None:
        return None
    text = json.dumps(cell, default=str, ensure_ascii=False) if isinstance(cell, list | dict) else str(cell)
    return text.encode(errors="replace").decode()  # half of a surrogate pair has no UTF-8
