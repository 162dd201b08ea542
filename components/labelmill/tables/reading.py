"""Tells the formats apart, and joins files into one table."""

import codecs
import gzip
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.config.schema import ROW_NUMBER
from labelmill.tables import formats
from labelmill.tables.delimited import read_delimited
from labelmill.tables.files import open_file
from labelmill.tables.numbers import NumberReader
from labelmill.tables.records import read_json
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

MAX_CELL_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"
PARQUET_MAGIC = b"PAR1"
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .xls


class EmptyError(InputError):
    """A file is empty, or starts with nothing but white space."""


def read_table(
    names: list[str],
    keys: Sequence[str] = (),
    *,
    encoding: str | None = None,
    kinds: Mapping[str, str] | None = None,
    guess_numbers: bool = True,
) -> pa.Table:
    """The files as one table. They must have the same columns, though some parts of many may be empty.

    Args:
        names: Paths or URLs, as `locate` gives them.
        keys: Names that the id column may have, as in `read_batches`.

    Example:
        >>> read_table(["part-0.csv", "part-1.csv"], ["id"]).to_pydict()  # doctest: +SKIP
        {'id': ['007', '008'], 'age': ['30', '41']}
    """
    tables = {}
    for name in names:
        try:
            batches = read_batches(name, keys, encoding=encoding, kinds=kinds, guess_numbers=guess_numbers)
            tables[name] = _stack(list(batches))
        except EmptyError:
            all_empty = name == names[-1] and not tables
            if "part-" not in name or all_empty:
                raise
    first = next(iter(tables))
    for name, table in tables.items():
        if differing := set(table.column_names) ^ set(tables[first].column_names):
            raise InputError(
                f"{name} and {first} differ in the column {min(differing)!r}. "
                "Files that make up one table need the same columns."
            )
    table = _stack(list(tables.values()))
    if ROW_NUMBER in keys and len(tables) > 1:
        table = _number_rows(table.drop_columns(ROW_NUMBER), rows_before=0)
    return table


def read_batches(
    name: str,
    keys: Sequence[str] = (),
    *,
    encoding: str | None = None,
    kinds: Mapping[str, str] | None = None,
    guess_numbers: bool = True,
) -> Iterator[pa.Table]:
    """A file's rows, a bounded number at a time. There is always a first batch, though it may be empty.

    Args:
        name: A path or a URL. The file may be gzipped.
        keys: Names that its id column may have. They help to find the header, and ids are never read as numbers.
            If `ROW_NUMBER` is among them, a column of that name counts the rows from 1.

    Example:
        >>> sum(len(batch) for batch in read_batches("features.csv", ["id"]))  # doctest: +SKIP
        1000
    """
    as_written = [column for column, kind in (kinds or {}).items() if kind != "numeric"]
    numbers = NumberReader(name, [*keys, *as_written])
    rows_before = 0
    with open_file(name) as raw:
        stream = gzip.GzipFile(fileobj=raw) if _head(raw).startswith(GZIP_MAGIC) else raw
        for table in _batches(stream, name, keys):
            _check_cells(table, name, rows_before)
            if guess_numbers:
                table = numbers.read(table)
            if ROW_NUMBER in keys and ROW_NUMBER not in table.column_names:
                table = _number_rows(table, rows_before)
            rows_before += len(table)
            yield table


def _number_rows(table: pa.Table, rows_before: int) -> pa.Table:
    first = rows_before + 1
    return table.append_column(ROW_NUMBER, pa.array(np.arange(first, first + len(table))))


def _batches(stream: Any, name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    head = _head(stream)
    lower = name.lower().removesuffix(".gz")
    encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    start = head.decode(encoding, errors="replace").lstrip()
    if not start:
        raise EmptyError(f"{name} is empty. Expected a header and rows: write the file again.")
    if head.startswith(PARQUET_MAGIC):
        return formats.read_parquet(stream, name)
    if lower.endswith(".parquet"):
        raise InputError(f"{name} is named as Parquet but is not. Write the file again, or rename it.")
    if head.startswith(WORKBOOK_MAGIC):
        return formats.read_workbook(stream, name, keys)
    if "\0" in start[:200]:
        raise InputError(f"{name} is not a table that labelmill reads. Save it as UTF-8 CSV, JSON Lines or Parquet.")
    if start[0] == "{" or lower.endswith((".json", ".jsonl", ".ndjson")):
        return read_json(io.TextIOWrapper(stream, encoding), name, may_be_document=lower.endswith(".json"))
    return read_delimited(stream, encoding, name, keys)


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


def _stack(tables: list[pa.Table]) -> pa.Table:
    """Join tables end to end, by column name. A column whose type differs between them becomes strings."""
    types: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for field in table.schema:
            types.setdefault(field.name, set()).add(field.type)
    mixed = {name for name, found in types.items() if len(found - {pa.null()}) > 1}
    unified = []
    for table in tables:
        columns = {name: as_strings(table[name]) if name in mixed else table[name] for name in table.column_names}
        unified.append(pa.table(columns))
    return pa.concat_tables(unified, promote_options="default")


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(4096)
    stream.seek(0)
    return head
