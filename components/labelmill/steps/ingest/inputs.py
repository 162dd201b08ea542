"""One of the config's tables on one date: its files or its query, and the rows of it that are that day's."""

import datetime as dt
import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config import Config
from labelmill.config.inputs import Table
from labelmill.errors import UnreachableError
from labelmill.steps.ingest.days import read_days_in_parts
from labelmill.steps.ingest.faults import Faults
from labelmill.store.fingerprints import digest
from labelmill.store.pieces import Pieces
from labelmill.store.sorting import sort_tables
from labelmill.store.spill import Spill
from labelmill.tables import ids
from labelmill.tables.batches import alike
from labelmill.tables.database import Query
from labelmill.tables.names import INDEX_NAMES, require_column
from labelmill_serving import InputError
from labelmill_serving.columns import Kind, as_strings


@dataclass(frozen=True, kw_only=True)
class Input:
    """`keys`, `kinds` and `guess_numbers` are as `tables.stream_table` takes them."""

    config: Config
    table: Table
    date: dt.date
    keys: Sequence[str]
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    guess_numbers: bool = False
    split_by_day: bool = True  # whether a date column picks the rows

    @cached_property
    def file_checksums(self) -> dict[str, str]:
        """By file, as they were when they were found."""
        return {file: _sha256(file) for file in self._locate()}

    @property
    def files(self) -> list[str]:
        return list(self.file_checksums)

    @property
    def place(self) -> str:
        """The day's path or query, without a URL's secrets."""
        return tables.redact(self.table.name_on(self.date))

    @property
    def name(self) -> str:
        if len(self.files) > 2:
            return f"{self.files[0]} and {len(self.files) - 1} more files"
        return ", ".join(self.files) or self.place

    def awaited(self) -> str | None:
        """What has yet to arrive, or None if the day's rows are there."""
        if not (self._query.has_rows() if self.table.sql else self._locate()):
            return self.place
        if self.date_column and not len(self.rows):
            return f"{self.date} in the column {self.date_column!r} of {self.place}"
        return None

    @cached_property
    def checksums(self) -> list[str]:
        """They stand for the day's rows, and stay the same when a table gains another day's."""
        if self.table.sql or self.date_column:
            return [checksum_of(self.rows.batches(), self.rows.spill.folder)]
        return list(self.file_checksums.values())

    @cached_property
    def whole(self) -> Pieces:
        """The rows of every day that the table holds."""
        if self.table.sql:
            if tables.ROW_NUMBER in self.keys:
                raise InputError(f"{self.name}: a query's rows have no order to number them by. Name an id column.")
            batches = alike(tables.as_read(batch, self.keys, self.kinds, self.name) for batch in self._query.batches())
        else:
            encoding = self.table.encoding or self.config.data.encoding
            batches = tables.stream_table(
                self.files, self.keys, encoding=encoding, kinds=self.kinds, guess_numbers=self.guess_numbers
            )
        return Pieces.of(batches, Spill.in_store(self.config))

    @cached_property
    def date_column(self) -> str | None:
        """`data.date` must be in the first table of features. Any other table that lacks it serves every day."""
        name = self.table.date or self.config.data.date
        if not name or not self.split_by_day:
            return None
        if self.table.date or self.table == self.config.data.feature_tables[0]:
            return require_column(self.whole.outline(), self.name, "date", name)
        return tables.find_column(self.whole.outline(), name)

    @cached_property
    def days(self) -> pa.Array:
        """The day of each row of the whole table, by its `date_column`."""
        where = f"{self.name}, column {self.date_column!r}"
        parts = self.whole.parts(str(self.date_column))
        return read_days_in_parts(parts, where, dt.date.today(), "Write each row's day as YYYY-MM-DD.")

    @cached_property
    def rows(self) -> Pieces:
        """The day's own."""
        return self.whole.filter(self._is_of_the_day()) if self.date_column else self.whole

    def tidy_rows(self, known: list[str], keep: Collection[str]) -> Pieces:
        """The day's rows, with their columns spelled as `known`, and without one that only counts them."""
        may_count = INDEX_NAMES.intersection(self.rows.names).difference(keep)
        kept = tables.without_index(self.rows.outline(may_count), keep)
        return self.rows.select(kept.column_names).renamed(tables.respell(kept, known).column_names)

    def ids_in(self, rows: Pieces, column: str) -> Iterator[pa.Array]:
        """A batch at a time."""
        for values in rows.parts(column):
            try:
                yield ids.read_ids(pa.table({column: values}), column, self.name)
            except InputError:
                ids.read_ids(rows.select([column]).whole(), column, self.name)  # it counts the rows from the top
                raise

    def number(self, row: int) -> int:
        """The place of one of the day's rows in the whole table, from 1, for messages."""
        return int(np.flatnonzero(self._is_of_the_day())[row] if self.date_column else row) + 1

    def check_days(self, faults: Faults) -> None:
        if self.date_column and (undated := self.days.null_count):
            found = (
                f"{self.name}, column {self.date_column!r}: {undated} of {len(self.days)} rows have no date, "
                f"such as row {pc.index(self.days.is_null(), True).as_py() + 1}."
            )
            faults.tolerate(undated, len(self.days), found, outcome="No day uses them.", remedy="Give each its day.")

    def check_unchanged(self) -> None:
        if {file: _sha256(file) for file in self._locate()} != self.file_checksums:
            raise UnreachableError(
                f"the files for {self.date} changed while they were read: {self.name}. "
                "Run this again once they are whole."
            )

    def _locate(self) -> list[str]:
        return [] if self.table.sql else tables.locate(self.table.name_on(self.date), self.config.folder)

    def _is_of_the_day(self) -> np.ndarray:
        return pc.equal(self.days, self.date).fill_null(False).to_numpy(zero_copy_only=False)

    @property
    def _query(self) -> Query:
        return Query(
            sql=self.table.origin,
            date=self.date,
            variable=self.table.connection,
            folder=self.config.folder,
            name=self.name,
        )


def content_of(inputs: list[Input]) -> str:
    """A digest of a day's rows."""
    return digest([*(source.checksums for source in inputs), []])


def checksum_of(batches: Iterable[pa.Table], folder: Path | None = None) -> str:
    """The same for any order of the rows, since a query need not keep to one. They are sorted in `folder`."""
    names: list[str] = []

    def lines() -> Iterator[pa.Table]:
        for batch in batches:
            names[:] = batch.column_names
            cells = pc.binary_join_element_wise(*map(as_strings, batch.columns), pa.scalar("\x1f", pa.large_string()))
            yield pa.table({"line": cells.cast(pa.large_binary())})

    running = hashlib.sha256()
    for table in sort_tables(lines(), folder):
        for line in table["line"].to_pylist():
            running.update(line + b"\x1e")
    return digest(names, running.hexdigest())


def _sha256(file: str) -> str:
    with tables.open_file(file) as stream:
        running = hashlib.sha256()
        while block := stream.read(1 << 22):
            running.update(block)
    return running.hexdigest()
