"""One of the config's tables on one date: its files or its query, and the rows of it that are that day's."""

import datetime as dt
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config import Config
from labelmill.config.inputs import Table
from labelmill.errors import UnreachableError
from labelmill.steps.ingest.days import read_days
from labelmill.steps.ingest.faults import Faults
from labelmill.store.fingerprints import digest
from labelmill.tables.database import Query
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import Kind, as_strings


class DayRows(NamedTuple):
    table: pa.Table
    numbers: np.ndarray  # each row's place in the whole table, from 1, for messages


@dataclass(frozen=True, kw_only=True)
class Input:
    """`keys`, `kinds` and `guess_numbers` are as `tables.read_table` takes them."""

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
        if self.date_column and not self.rows.table.num_rows:
            return f"{self.date} in the column {self.date_column!r} of {self.place}"
        return None

    @cached_property
    def checksums(self) -> list[str]:
        """They stand for the day's rows, and stay the same when a table gains another day's."""
        if self.table.sql or self.date_column:
            return [checksum_of(self.rows.table)]
        return list(self.file_checksums.values())

    @cached_property
    def whole(self) -> pa.Table:
        """The rows of every day that the table holds."""
        if self.table.sql:
            if tables.ROW_NUMBER in self.keys:
                raise InputError(f"{self.name}: a query's rows have no order to number them by. Name an id column.")
            batches = self._query.batches()
            return tables.stack([tables.as_read(batch, self.keys, self.kinds, self.name) for batch in batches])
        encoding = self.table.encoding or self.config.data.encoding
        return tables.read_table(
            self.files, self.keys, encoding=encoding, kinds=self.kinds, guess_numbers=self.guess_numbers
        )

    @cached_property
    def date_column(self) -> str | None:
        """`data.date` must be in the first table of features. Any other table that lacks it serves every day."""
        name = self.table.date or self.config.data.date
        if not name or not self.split_by_day:
            return None
        if self.table.date or self.table == self.config.data.feature_tables[0]:
            return require_column(self.whole, self.name, "date", name)
        return tables.find_column(self.whole, name)

    @cached_property
    def rows(self) -> DayRows:
        if not self.date_column:
            return DayRows(self.whole, np.arange(1, self.whole.num_rows + 1))
        places = np.flatnonzero(pc.equal(self._days, self.date).fill_null(False))
        return DayRows(self.whole.take(places), places + 1)

    def check_days(self, faults: Faults) -> None:
        if self.date_column and (undated := self._days.null_count):
            found = (
                f"{self.name}, column {self.date_column!r}: {undated} of {len(self._days)} rows have no date, "
                f"such as row {pc.index(self._days.is_null(), True).as_py() + 1}."
            )
            faults.tolerate(undated, len(self._days), found, outcome="No day uses them.", remedy="Give each its day.")

    def check_unchanged(self) -> None:
        if {file: _sha256(file) for file in self._locate()} != self.file_checksums:
            raise UnreachableError(
                f"the files for {self.date} changed while they were read: {self.name}. "
                "Run this again once they are whole."
            )

    def _locate(self) -> list[str]:
        return [] if self.table.sql else tables.locate(self.table.name_on(self.date), self.config.folder)

    @cached_property
    def _days(self) -> pa.Array:
        where = f"{self.name}, column {self.date_column!r}"
        return read_days(self.whole[self.date_column], where, dt.date.today(), "Write each row's day as YYYY-MM-DD.")

    @property
    def _query(self) -> Query:
        return Query(
            sql=self.table.origin,
            date=self.date,
            variable=self.table.connection,
            folder=self.config.folder,
            name=self.name,
        )


def checksum_of(table: pa.Table) -> str:
    """The same for any order of the rows, since a query need not keep to one."""
    cells = pc.binary_join_element_wise(*map(as_strings, table.columns), pa.scalar("\x1f", pa.large_string()))
    running = hashlib.sha256()
    for row in cells.sort().cast(pa.large_binary()).to_pylist():
        running.update(row + b"\x1e")
    return digest(table.column_names, running.hexdigest())


def _sha256(file: str) -> str:
    with tables.open_file(file) as stream:
        running = hashlib.sha256()
        while block := stream.read(1 << 22):
            running.update(block)
    return running.hexdigest()
