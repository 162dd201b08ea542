"""Tells the formats apart, and joins files into one table."""

import codecs
import gzip
import io
import itertools
from collections.abc import Iterator, Sequence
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


class EmptyError(InputError):
    """A file has no bytes to speak of."""


def read_table(names: list[str], keys: Sequence[str] = ()) -> pa.Table:
    """The files as one table. They must have the same columns, though some parts of many may be empty."""
    tables = {}
    for name in names:
        try:
            tables[name] = _stack(list(read_batches(name, keys)))
        except EmptyError:
            if "part-" not in name or (name == names[-1] and not tables):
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
        table = table.drop_columns(ROW_NUMBER).append_column(ROW_NUMBER, pa.array(np.arange(1, len(table) + 1)))
    return table


def read_batches(name: str, keys: Sequence[str] = ()) -> Iterator[pa.Table]:
    """A file's rows, a bounded number at a time. There is always a first batch, though it may be empty.

    `keys` are names that its id column may have. They help to find the header, and ids are never read as numbers.
    """
    numbers, rows = NumberReader(name, keys), 0
    with open_file(name) as raw:
        for table in _batches(gzip.GzipFile(fileobj=raw) if _head(raw).startswith(b"\x1f\x8b") else raw, name, keys):
            _check_cells(table, name, rows)
            table = numbers.read(table)
            if ROW_NUMBER in keys and ROW_NUMBER not in table.column_names:
                table = table.append_column(ROW_NUMBER, pa.array(np.arange(rows + 1, rows + len(table) + 1)))
            rows += len(table)
            yield table


def _batches(stream: Any, name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    head, lower = _head(stream), name.lower().removesuffix(".gz")
    encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    start = head.decode(encoding, errors="replace").lstrip()
    if not start:
        raise EmptyError(f"{name} is empty. Expected a header and rows: write the file again.")
    if head.startswith(b"PAR1"):
        return formats.read_parquet(stream, name)
    if lower.endswith(".parquet"):
        raise InputError(f"{name} is named as Parquet but is not. Write the file again, or rename it.")
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return formats.read_workbook(stream, name, keys)
    if "\0" in start[:200]:
        raise InputError(f"{name} is not a table that labelmill reads. Save it as UTF-8 CSV, JSON Lines or Parquet.")
    if start[0] == "{" or lower.endswith((".json", ".jsonl", ".ndjson")):
        return read_json(io.TextIOWrapper(stream, encoding), name, lower.endswith(".json"))
    return read_delimited(stream, encoding, name, keys)


def _check_cells(table: pa.Table, name: str, rows_before: int) -> None:
    for column, values in zip(table.column_names, table.columns, strict=True):
        if values.type == pa.large_string() and values.nbytes > MAX_CELL_BYTES:
            row = pc.index(pc.greater(pc.binary_length(values), MAX_CELL_BYTES), True).as_py()
            if row >= 0:
                raise InputError(
                    f"{name}, column {column!r}, row {rows_before + row + 1}: the cell is over the limit of 1 MiB. "
                    "Shorten it, or check for a quote that is never closed."
                )


def _stack(tables: list[pa.Table]) -> pa.Table:
    """Join tables end to end, by column name. A column whose type differs between them becomes strings."""
    types: dict[str, set[pa.DataType]] = {}
    for field in itertools.chain.from_iterable(table.schema for table in tables):
        types.setdefault(field.name, set()).add(field.type)
    mixed = {name for name, found in types.items() if len(found - {pa.null()}) > 1}
    tables = [
        pa.table({name: as_strings(t[name]) if name in mixed else t[name] for name in t.column_names}) for t in tables
    ]
    return pa.concat_tables(tables, promote_options="default")


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(4096)
    stream.seek(0)
    return head
