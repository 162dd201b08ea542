"""Tables in memory: one of pandas, Polars or Arrow comes in, and answers go back in the same library."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from labelmill.tables.arrays import as_arrow, is_from
from labelmill.tables.numbers import NumberReader
from labelmill.tables.typed import as_read
from labelmill_serving import InputError

Library = Literal["pandas", "polars", "arrow"]


@dataclass(frozen=True)
class Frame:
    """A user's table as Arrow, with what it takes to answer in kind."""

    table: pa.Table
    name: str  # the argument that it came as, for messages
    library: Library = "arrow"
    index: Any = None  # only pandas has one

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def of(cls, given: Any, name: str) -> "Frame":
        """
        >>> Frame.of(pa.table({"age": [41]}), "features").table.to_pydict()
        {'age': [41]}
        """
        if is_from(given, "pandas", "Series") or is_from(given, "polars", "Series"):
            given = given.to_frame()
        if is_from(given, "pandas", "DataFrame"):
            columns = [as_arrow(values) for _, values in given.items()]
            return cls(pa.table(columns, names=list(map(column_name, given.columns))), name, "pandas", given.index)
        if is_from(given, "polars", "DataFrame"):
            return cls(pa.table(list(map(as_arrow, given.get_columns())), names=given.columns), name, "polars")
        if isinstance(given, pa.Table | pa.RecordBatch):
            return cls(pa.table(given), name)
        advice = " Call its collect() first." if is_from(given, "polars", "LazyFrame") else ""
        raise InputError(f"{name} must be a pandas, Polars or Arrow table, got {type(given).__name__}.{advice}")

    def read(self, keys: Sequence[str], kinds: Mapping[str, str], guess_numbers: bool) -> pa.Table:
        """The table as `read_table` would give it from a Parquet file."""
        if not self.table.num_columns:
            raise InputError(f"{self.name} has no columns.")
        numbers = NumberReader(self.name, keys, kinds, guess_numbers)
        return numbers.read(as_read(self.table, keys, kinds, self.name), self.table.column_names, typed=True)

    def in_kind(self, table: pa.Table) -> Any:
        """A table that has a row for each of this one's, in its library and with its index."""
        answer = in_library(table, self.library)
        return answer if self.index is None else answer.set_axis(self.index.copy())


def is_table(given: object) -> bool:
    """Whether it is a table, or a library's column, which counts as a table of one."""
    return (
        isinstance(given, pa.Table | pa.RecordBatch)
        or is_from(given, "pandas", "DataFrame", "Series")
        or is_from(given, "polars", "DataFrame", "LazyFrame", "Series")
    )


def in_library(table: pa.Table, library: Library) -> Any:
    if library == "pandas":
        return table.to_pandas()
    return sys.modules["polars"].from_arrow(table) if library == "polars" else table


def column_name(label: object) -> str:
    """pandas names a column by any value, or by one for each level.

    >>> [column_name(label) for label in ("age", 7, ("price", "mean"), ("price", ""))]
    ['age', '7', 'price.mean', 'price']
    """
    return ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
