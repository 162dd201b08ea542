"""A day's stored features, read by the columns' names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill_serving.columns.nesting import find_column, splits

CELLS_AT_ONCE = 4_000_000


class FeatureFile:
    """Opening the file takes time in step with its columns, so one of these serves many reads."""

    def __init__(self, path: Path) -> None:
        self._file = pq.ParquetFile(path)
        metadata = self._file.metadata
        self.group_sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._leaves = defaultdict(list)  # Parquet keeps a struct or a map as several columns
        for leaf, (name, *_) in enumerate(self._file.reader.column_paths):
            self._leaves[name].append(leaf)

    def batches(self, names: list[str], rows: np.ndarray) -> Iterator[pa.Table]:
        """Some rows, given in ascending order, a row group at a time. No rows give one empty table."""
        if not len(rows):
            yield self.read(names, [0]).slice(0, 0)
        starts = np.cumsum([0, *self.group_sizes])
        bounds = np.searchsorted(rows, starts)
        for group in np.flatnonzero(np.diff(bounds)).tolist():
            wanted = rows[bounds[group] : bounds[group + 1]] - starts[group]
            table = self.read(names, [group])
            yield table if len(wanted) == self.group_sizes[group] else table.take(wanted)

    def columns(self, names: list[str]) -> Iterator[tuple[str, "StoredColumn"]]:
        """The first row group, which is all that most days have, is read for many columns at once."""
        at_once = max(1, CELLS_AT_ONCE // max(self.group_sizes[0], 1))
        for start in range(0, len(names), at_once):
            table = self.read(names[start : start + at_once], [0])
            for name, first in zip(table.column_names, table.columns, strict=True):
                yield name, StoredColumn(self, name, first)

    def parts(self, name: str, start: int = 0) -> Iterator[pa.ChunkedArray]:
        """A column, a row group at a time."""
        return (self.read([name], [group])[name] for group in range(start, len(self.group_sizes)))

    def read(self, names: list[str], groups: list[int]) -> pa.Table:
        """Some row groups of the named columns. `meta.n` may lie inside `meta`; one that the file lacks is all null."""
        stored = {name for name in names if name in self._leaves}
        stored |= {holder for name in set(names) - stored for holder, _ in splits(name) if holder in self._leaves}
        leaves = sorted(leaf for name in stored for leaf in self._leaves[name])
        table = self._file.reader.read_row_groups(groups, leaves)
        by_name = dict(zip(table.column_names, table.columns, strict=True))
        nulls = pa.nulls(sum(self.group_sizes[group] for group in groups))
        found = {name: find_column(by_name, name) for name in names}
        return pa.table({name: nulls if values is None else values for name, values in found.items()})


@dataclass(frozen=True)
class StoredColumn:
    """Its values come a row group at a time, each time that it is gone through."""

    file: FeatureFile
    name: str
    first: pa.ChunkedArray

    def __iter__(self) -> Iterator[pa.ChunkedArray]:
        yield self.first
        yield from self.file.parts(self.name, start=1)
