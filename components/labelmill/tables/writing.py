"""Writes a table for a user, in the format that the file's name asks for. The file appears whole or not at all."""

import gzip
import json
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from labelmill_serving import InputError
from labelmill_serving.columns import NUMBER, as_strings

FORMULA = r"^'*[=+\-@\t\r]"  # how a cell starts that a spreadsheet would run, with any guards already on it


def write_table(tables: Iterable[pa.Table], path: Path) -> int:
    """Write one or more tables that share a schema, and return the number of rows. "-" is standard output."""
    if str(path) == "-":
        return _write(iter(tables), sys.stdout.buffer, ".csv")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet", ""):
        raise InputError(f"cannot write {path}: end its name with .csv, .tsv, .jsonl or .parquet.")
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(temporary, "wb") as stream:
            rows = _write(iter(tables), stream, suffix)
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}. Name another file.") from error
    finally:
        if temporary.exists():
            temporary.unlink()
    return rows


def guard(strings: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> guard(pa.array(["=1+1", "-5", "a=b"])).to_pylist()
    ["'=1+1", '-5', 'a=b']
    """
    starts_like_formula = pc.match_substring_regex(strings, FORMULA)
    is_number = pc.match_substring_regex(strings, NUMBER)
    risky = pc.and_(starts_like_formula, pc.invert(is_number))
    return pc.if_else(risky, pc.replace_substring_regex(strings, "^(.)", r"'\1"), strings)


def _write(tables: Iterator[pa.Table], stream: IO[bytes], suffix: str) -> int:
    rows = 0
    parquet = None
    try:
        for number, table in enumerate(tables):
            rows += table.num_rows
            if suffix == ".parquet":
                parquet = parquet or pq.ParquetWriter(stream, table.schema)
                parquet.write_table(table)
            elif suffix in (".jsonl", ".ndjson"):
                stream.writelines(json.dumps(row, default=str).encode() + b"\n" for row in table.to_pylist())
            else:
                delimiter = "\t" if suffix == ".tsv" else ","
                _write_delimited(table, stream, delimiter, header=number == 0)
    finally:
        if parquet:
            parquet.close()
    return rows


def _write_delimited(table: pa.Table, stream: IO[bytes], delimiter: str, header: bool) -> None:
    names = guard(pa.array(table.column_names)).to_pylist()
    text_types = (pa.string(), pa.large_string())
    flat = [as_strings(column) if pa.types.is_nested(column.type) else column for column in table.columns]
    table = pa.table([guard(column) if column.type in text_types else column for column in flat], names=names)
    # Arrow quotes either every string or none, so it is asked for none wherever none needs it.
    strings = [pa.array(names), *(column for column in table.columns if column.type in text_types)]
    needs_quotes = any(pc.any(pc.match_substring_regex(column, '[",;\t\r\n]')).as_py() for column in strings)
    quoting = "needed" if needs_quotes else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=header, delimiter=delimiter, quoting_style=quoting, quoting_header=quoting
    )
    pyarrow.csv.write_csv(table, stream, options)
