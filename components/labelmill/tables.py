"""Reads users' tables: CSV, TSV, JSON Lines and Parquet, local or at a URL.

Text formats arrive as strings, so that nothing is lost (007, a 19-digit id) before a column's kind is known.
"""

import codecs
import csv
import glob
import gzip
import io
import itertools
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from labelmill.errors import UnreachableError
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

BATCH_ROWS = 65_536
BLOCK_BYTES = 8 << 20  # also the longest CSV row
FORMATS = "Save it as CSV, TSV, JSON Lines or Parquet."


def locate(pattern: str, folder: Path) -> list[str]:
    """The files that a path, URL or glob names. A folder stands for the files in it."""
    if "://" in pattern:
        with _reading(pattern):
            system, path = fsspec.url_to_fs(pattern)
            system.invalidate_cache()
            found = system.glob(path) if glob.has_magic(path) else [path] * system.exists(path)
            names = [system.unstrip_protocol(name) for match in found for name in system.find(match)]
    else:
        path = folder / Path(pattern).expanduser()
        found = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
        matches = [path] if path.exists() else [folder / match for match in found]
        names = [str(file) for m in matches for file in (m.iterdir() if m.is_dir() else [m]) if file.is_file()]
    named = pattern.rpartition("/")[2]
    # Spark and Hadoop leave _SUCCESS and .crc files beside the parts.
    return sorted({n for n in names if (base := n.rpartition("/")[2]) == named or base[0] not in "._"})


@contextmanager
def open_file(name: str) -> Iterator[IO[bytes]]:
    with _reading(name), fsspec.open(name, expand=False) if "://" in name else Path(name).open("rb") as stream:
        yield stream


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    except ImportError as error:
        raise InputError(f"cannot read {name}: {error}") from error
    except Exception as error:
        if "://" in name and not isinstance(error, ValueError | PermissionError | FileNotFoundError):
            raise UnreachableError(f"cannot reach {name}: {str(error)[:400]}. Try again later.") from error
        if not isinstance(error, OSError | EOFError | ValueError | csv.Error | zlib.error | pa.ArrowException):
            raise
        advice = "Save it as UTF-8." if "UTF8" in str(error) else "Check that the file is whole and readable."
        raise InputError(f"cannot read {name}: {str(error)[:400]}. {advice}") from error


def read_table(names: list[str]) -> pa.Table:
    """The files as one table. They must have the same columns."""
    tables = [stack(list(read_batches(name))) for name in names]
    for name, table in zip(names, tables, strict=True):
        if differing := set(table.column_names) ^ set(tables[0].column_names):
            raise InputError(
                f"{name} and {names[0]} differ in the column {min(differing)!r}. "
                "Files that make up one table need the same columns."
            )
    return stack(tables)


def stack(tables: list[pa.Table]) -> pa.Table:
    """Join tables end to end, by column name. A column whose type differs between them becomes strings."""
    types: dict[str, set[pa.DataType]] = {}
    for field in itertools.chain.from_iterable(table.schema for table in tables):
        types.setdefault(field.name, set()).add(field.type)
    mixed = {name for name, found in types.items() if len(found - {pa.null()}) > 1}
    tables = [
        pa.table({name: as_strings(t[name]) if name in mixed else t[name] for name in t.column_names}) for t in tables
    ]
    return pa.concat_tables(tables, promote_options="default")


def read_batches(name: str) -> Iterator[pa.Table]:
    """A file's rows, a bounded number at a time. There is always a first batch, though it may be empty."""
    with open_file(name) as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if _head(raw).startswith(b"\x1f\x8b") else raw
        head = _head(stream)
        wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = "utf-16" if wide else "utf-8-sig"
        start = head.decode(encoding, errors="replace").lstrip()
        if not start:
            raise InputError(f"{name} is empty. Expected a header and rows: write the file again.")
        if head.startswith(b"PAR1"):
            yield from _parquet(stream, name)
        elif name.lower().endswith(".parquet"):
            raise InputError(f"{name} is named as Parquet but is not. Write the file again, or rename it.")
        elif "\0" in start[:200] or head.startswith(b"PK\x03\x04"):
            raise InputError(f"{name} is not a table that labelmill reads. {FORMATS}")
        elif start[0] == "{" or name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
            yield from _json_lines(io.TextIOWrapper(stream, encoding), name)
        else:
            yield from _delimited(stream, encoding, name)


def find_column(table: pa.Table, *wanted: str) -> str | None:
    """The first of the names that the table has, as the table spells it. Case is ignored if it must be."""
    folded = {name.casefold(): name for name in table.column_names}
    exact = (name for name in wanted if name in table.column_names)
    return next(itertools.chain(exact, filter(None, (folded.get(name.casefold()) for name in wanted))), None)


def respell(table: pa.Table, known: Iterable[str]) -> pa.Table:
    """Rename columns that differ from a known name only by case."""
    known = set(known)
    renames = {find_column(table, name): name for name in known.difference(table.column_names)}
    return table.rename_columns([n if n in known else renames.get(n, n) for n in table.column_names])


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(4096)
    stream.seek(0)
    return head


def _header(names: list[str], file: str) -> list[str]:
    names = [name.strip() for name in names]
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"{file} has two columns named {name!r}. Rename or remove one.")
        seen.add(name)
    return names


def _is_index(name: str) -> bool:
    """Whether a column is the row numbers that pandas or R wrote beside the data."""
    return not name or name.startswith(("Unnamed: ", "__index_level_"))


def _parquet(stream: IO[bytes], name: str) -> Iterator[pa.Table]:
    file = pq.ParquetFile(stream)
    names = _header(file.schema_arrow.names, name)
    batches = file.iter_batches(BATCH_ROWS) if file.metadata.num_rows else [file.schema_arrow.empty_table()]
    for batch in batches:
        columns = zip(names, batch.columns, strict=True)
        yield pa.table({column: _scalars(values) for column, values in columns if not _is_index(column)})


def _scalars(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    plain = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)
    if any(test(values.type) for test in plain):
        return values
    try:
        return values.cast(pa.large_string())
    except pa.ArrowException:  # lists, structs, bytes
        return pa.array(map(_cell, values.to_pylist()), pa.large_string())


def _cell(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, default=str)


def _json_lines(text: IO[str], name: str) -> Iterator[pa.Table]:
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    keys: dict[str, None] = {}
    while chunk := list(itertools.islice(lines, BATCH_ROWS)):
        rows = []
        for number, line in chunk:
            try:
                row = json.loads(line, parse_int=str, parse_float=str, parse_constant=str)
            except json.JSONDecodeError:
                row = None
            if not isinstance(row, dict):
                raise InputError(
                    f"{name}, line {number}: expected one JSON object, got {line.strip()[:60]!r}. "
                    "JSON Lines has one whole object on each line."
                )
            keys |= dict.fromkeys(row)
            rows.append(row)
        columns = [pa.array([_cell(row.get(key)) for row in rows], pa.large_string()) for key in keys]
        yield pa.table(columns, names=_header(list(keys), name))


def _delimited(stream: IO[bytes], encoding: str, name: str) -> Iterator[pa.Table]:
    text = io.TextIOWrapper(stream, encoding, newline="")
    above = list(itertools.takewhile(lambda line: not line.strip(",;\t| \r\n"), text))
    text.seek(0)
    line = next(itertools.islice(text, len(above), None), "")
    more = any(rest.strip() for rest in text)
    text.detach()
    stream.seek(0)
    delimiter = max(",\t;|", key=lambda mark: len(next(csv.reader([line], delimiter=mark), [])))
    names = _header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), name)
    kept = {str(position): column for position, column in enumerate(names) if not _is_index(column)}
    if not kept:
        raise InputError(f"{name} has no header. Put the columns' names on its first line.")
    yield pa.table({column: pa.array([], pa.large_string()) for column in kept.values()})
    if not more:
        return
    reader = pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(
            column_names=[str(position) for position in range(len(names))],
            skip_rows=len(above) + 1,
            block_size=BLOCK_BYTES,
            encoding=encoding.removesuffix("-sig"),
            use_threads=False,  # so that errors carry a row number
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(delimiter + " \t") else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(kept, pa.large_string()), include_columns=kept),
    )
    for batch in reader:
        table = pa.table(batch.columns, names=list(kept.values()))
        blank = pc.equal(as_strings(table.column(0)), "")
        if table.num_columns > 1 and pc.any(blank).as_py():  # spreadsheets save empty rows as ",,,"
            for values in table.columns[1:]:
                blank = pc.and_(blank, pc.equal(as_strings(values), ""))
            table = table.filter(pc.invert(blank))
        yield table
