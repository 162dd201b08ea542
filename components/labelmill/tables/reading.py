"""Tells the formats apart, and joins files into one table."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.config.schema import ROW_NUMBER
from labelmill.tables import formats
from labelmill.tables.batches import alike
from labelmill.tables.files import Located, as_located, base_name, unpacked
from labelmill.tables.numbers import NumberReader
from labelmill.tables.records import read_json
from labelmill.tables.shards import is_shard
from labelmill.tables.text import encoding_of
from labelmill.tables.typed import as_read, stack
from labelmill_serving import InputError

log = logging.getLogger(__name__)
EMPTY_SHARD = "%s is an empty shard."
MAX_CELL_BYTES = 1 << 20
TOTALS = {"total", "totals", "grand total", "sum"}
PARQUET_MAGIC = b"PAR1"
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .xls


class EmptyError(InputError):
    """A file is empty, or holds nothing but white space."""


def read_table(
    names: list[str],
    keys: Sequence[str] = (),
    *,
    encoding: str | None = None,
    kinds: Mapping[str, str] | None = None,
    guess_numbers: bool = True,
) -> pa.Table:
    """The files as one table. They must have the same columns, though some shards of many may be empty.

    Args:
        names: Paths or URLs, as `locate` gives them.
        keys: Names that the id column may have, as in `read_batches`.
        encoding: As in `read_batches`.
        kinds: As in `read_batches`.
        guess_numbers: As in `read_batches`.

    Example:
        >>> read_table(["part-0.csv", "part-1.csv"], ["id"]).to_pydict()  # doctest: +SKIP
        {'id': ['007', '008'], 'age': ['30', '41']}
    """
    return stack(stream_table(names, keys, encoding=encoding, kinds=kinds, guess_numbers=guess_numbers))


def stream_table(
    names: list[str],
    keys: Sequence[str] = (),
    *,
    encoding: str | None = None,
    kinds: Mapping[str, str] | None = None,
    guess_numbers: bool = True,
) -> Iterator[pa.Table]:
    """The rows of `read_table`, with its arguments, values and errors, a bounded number at a time.

    All batches have the same columns and types. There is a first, though it may be empty.

    Example:
        >>> sum(len(batch) for batch in stream_table(["part-0.csv", "part-1.csv"], ["id"]))  # doctest: +SKIP
        2
    """
    files = [_File(as_located(name), keys, encoding, kinds or {}, guess_numbers) for name in names]
    batches = _without_empty_shards(files)
    if len(files) > 1:
        # An object that is null throughout one file is not a column of its own, if another file gives it fields.
        batches = alike(batches, is_optional=lambda name: any(name in file.objects for file in files))
    yield from _numbered(batches, keys, afresh=len(files) > 1)


def read_batches(
    name: str,
    keys: Sequence[str] = (),
    *,
    encoding: str | None = None,
    kinds: Mapping[str, str] | None = None,
    guess_numbers: bool = True,
) -> Iterator[pa.Table]:
    """A file's rows, a bounded number at a time, always with the same columns and types.

    The values and errors are those of `read_table`, so a text file is checked to its end before its first batch comes.
    There is a first batch, though it may be empty, unless the file is an empty shard that `locate` found among others.

    Args:
        name: A path or a URL. The file may be gzipped.
        keys: Names that its id column may have. They help to find the header, and ids are never read as numbers.
            If `ROW_NUMBER` is among them, a column of that name counts the rows from 1.
        encoding: The encoding of a text file. By default it may be UTF-8, UTF-16 or Windows-1252.
        kinds: The kind of each column that has one, by its name in any case. The decimal commas and thousands
            separators of a "numeric" column are rewritten, and a column of any other kind stays as written.
            A struct that is named here stays whole.
        guess_numbers: Whether to rewrite a column of unknown kind too, if it looks like numbers.

    Example:
        >>> sum(len(batch) for batch in read_batches("features.csv", ["id"]))  # doctest: +SKIP
        1000
    """
    file = _File(as_located(name), keys, encoding, kinds or {}, guess_numbers)
    try:
        yield from _numbered(file.batches(), keys, afresh=False)
    except EmptyError:
        if not file.name.may_be_empty:
            raise
        log.info(EMPTY_SHARD, file.name)


@dataclass
class _File:
    """A file, and what reading it has shown."""

    name: Located
    keys: Sequence[str]
    encoding: str | None
    kinds: Mapping[str, str]
    guess_numbers: bool
    typed: bool = False  # whether its format tells numbers from strings
    stored_columns: set[str] = field(default_factory=set)  # with structs whole, and no partitions
    objects: set[str] = field(default_factory=set)  # the structs, at any depth, whose fields became columns

    def batches(self) -> Iterator[pa.Table]:
        with unpacked(self.name) as path:
            batches = self._as_written(path)
            first = next(batches)
            for name in set(first.column_names) - self.stored_columns:
                self.objects.update(name[:position] for position, character in enumerate(name) if character == ".")
            numbers = NumberReader(self.name, self.keys, self.kinds, self.guess_numbers)
            yield from numbers.read_batches(itertools.chain([first], batches), self.stored_columns, self.typed)

    def _as_written(self, path: Path) -> Iterator[pa.Table]:
        rows_before = 0
        for table in self._parse(path):
            self.stored_columns = set(table.column_names)
            if self.typed:
                table = as_read(table, self.keys, self.kinds, self.name)
            _check_cells(table, self.name, rows_before)
            rows_before += len(table)
            yield _with_partitions(table, self.name.partitions)
        if not self.typed:
            _warn_of_totals(table, self.name)

    def _parse(self, path: Path) -> Iterator[pa.Table]:
        name = self.name
        lower = base_name(name.address).lower().removesuffix(".gz")
        with path.open("rb") as stream:
            head = stream.read(200)
        if head.startswith(PARQUET_MAGIC):
            self.typed = True
            yield from formats.read_parquet(path, name)
        elif head.strip() and lower.endswith(".parquet"):
            raise InputError(f"{name} is named as Parquet but is not. Write the file again, or rename it.")
        elif head.startswith(WORKBOOK_MAGIC):
            yield from formats.read_workbook(path, name, self.keys)
        else:
            try:
                with path.open(encoding=encoding_of(path, name, self.encoding), newline="") as text:
                    yield from self._parse_text(text, lower)
            except UnicodeError:
                raise InputError(
                    f"{name} is not {self.encoding or 'UTF-8, UTF-16 or Windows-1252'} text. Save it as UTF-8, "
                    "or name its encoding in data.encoding, such as cp1251, gbk or shift_jis."
                ) from None

    def _parse_text(self, text: TextIO, lower_name: str) -> Iterator[pa.Table]:
        blocks = iter(lambda: text.read(4096), "")
        start = next(filter(str.strip, blocks), "").lstrip()[:200]
        text.seek(0)
        if not start:
            raise EmptyError(f"{self.name} is empty. Expected a header and rows: write the file again.")
        if "\0" in start:
            raise InputError(
                f"{self.name} is not a table that labelmill reads: it holds NUL bytes. Save it as UTF-8 CSV, "
                "JSON Lines or Parquet. If it is UTF-16 with no byte-order mark, set data.encoding to utf-16-le."
            )
        if start[0] == "{" or lower_name.endswith((".json", ".jsonl", ".ndjson")):
            self.typed = True
            yield from read_json(text, self.name, declared=self.kinds)
            return
        from labelmill.tables.delimited import read_delimited  # DuckDB takes 0.3 s to import

        yield from read_delimited(text, self.name, self.keys)


def _without_empty_shards(files: list[_File]) -> Iterator[pa.Table]:
    filled: list[_File] = []
    for file in files:
        try:
            yield from file.batches()
        except EmptyError:
            all_empty = file is files[-1] and not filled
            if all_empty or not is_shard(base_name(file.name.address)):
                raise
            log.info(EMPTY_SHARD, file.name)
        else:
            filled.append(file)
    _check_same_columns(filled)


def _with_partitions(table: pa.Table, partitions: Mapping[str, str | None]) -> pa.Table:
    """A column that the file holds itself stands."""
    own = {name.casefold() for name in table.column_names}
    for key, value in partitions.items():
        if key.casefold() not in own:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.large_string()), len(table)))
    return table


def _numbered(batches: Iterable[pa.Table], keys: Sequence[str], afresh: bool) -> Iterator[pa.Table]:
    """A file's own `ROW_NUMBER` stands, unless the rows are to be numbered `afresh`."""
    first = 1
    for table in batches:
        if ROW_NUMBER in keys and (afresh or ROW_NUMBER not in table.column_names):
            table = table.select([name for name in table.column_names if name != ROW_NUMBER])
            table = table.append_column(ROW_NUMBER, pa.array(np.arange(first, first + len(table))))
        first += len(table)
        yield table


def _check_cells(table: pa.Table, name: str, rows_before: int) -> None:
    for column, values in zip(table.column_names, table.columns, strict=True):
        if values.type == pa.large_string() and values.nbytes > MAX_CELL_BYTES:
            too_long = pc.greater(pc.binary_length(values), MAX_CELL_BYTES)
            row = pc.index(too_long, True).as_py()
            if row >= 0:
                raise InputError(
                    f"{name}, column {column!r}, row {rows_before + row + 1}: the cell is over the limit of 1 MiB. "
                    "Shorten it, or check for a quote that is never closed."
                )


def _warn_of_totals(table: pa.Table, name: str) -> None:
    if len(table) and (label := table[0][-1].as_py()).strip(" :").casefold() in TOTALS:
        log.warning("%s: its last row starts with %r, and is read as data. If it holds totals, remove it.", name, label)


def _check_same_columns(files: list[_File]) -> None:
    """The fields of an object may differ, since JSON leaves out the ones that a file's rows do not fill."""
    columns = [file.stored_columns | set(file.name.partitions) for file in files]
    for file, own in zip(files, columns, strict=True):
        if differing := own ^ columns[0]:
            raise InputError(
                f"{file.name} and {files[0].name} differ in the column {min(differing)!r}. "
                "Files that make up one table need the same columns."
            )
