"""Delimited text: finds the header below any title, and has DuckDB tell the delimiter and parse the rows."""

import contextlib
import csv
import functools
import io
import logging
import tempfile
from collections.abc import Sequence

import duckdb
import pyarrow as pa

from labelmill.tables.names import TOP_ROWS, header, header_row, names_a_key
from labelmill.tables.parse_check import CheckedParser

log = logging.getLogger(__name__)
TOP_CHARACTERS = 1 << 20
DELIMITERS = ",\t;|"
SNIFF = """SELECT Delimiter FROM sniff_csv($path, all_varchar=true, quote='"', skip=0)"""
ROWS = rf"""FROM read_csv(
    $path, columns=$columns, delim=$delimiter, quote=$quote, escape=$escape, auto_detect=false, header=true,
    hive_partitioning=false, parallel=false, null_padding=true, nullstr=chr(10), allow_quoted_nulls=false,
    max_line_size={8 << 20}
) WHERE regexp_matches(concat(*COLUMNS($kept)), if(len($kept) = 1, '[^\s\pZ,]', '[^\s\pZ]'))"""


def read_delimited(text: str, name: str, keys: Sequence[str]) -> pa.Table:
    lines = io.StringIO(text[:TOP_CHARACTERS], newline="").readlines()[:TOP_ROWS]
    delimiter, start = _find_header(lines, keys)
    title = "".join(lines[:start])
    if title.strip(DELIMITERS + " \r\n"):
        log.info("%s: the header is on line %d. Left out above it: %r", name, start + 1, title.strip()[:60])
    cells = _first_row(lines[start:], delimiter)
    kept = header(cells, name)
    columns = {f"c{position}": "VARCHAR" for position in range(len(cells))}
    parse = functools.partial(_query, ROWS, columns=columns, kept=[f"c{each}" for each in kept], delimiter=delimiter)
    id_position = next((position for position in kept if names_a_key([kept[position]], keys)), min(kept))
    parser = CheckedParser(parse, name, delimiter, title_lines=start, width=len(cells), id_position=id_position)
    rows = parser.read(text.removeprefix(title), may_be_unquoted='"' not in lines[start])
    return pa.table({column: rows[position].fill_null("") for position, column in kept.items()})


def _find_header(lines: list[str], keys: Sequence[str]) -> tuple[str, int]:
    """The delimiter and the header's line. DuckDB chooses among the delimiters that split a header."""
    rows = {mark: [_first_row([line], mark) for line in lines] for mark in DELIMITERS}
    starts = {mark: header_row(rows[mark], keys) for mark in DELIMITERS}
    headers = {mark: _first_row(lines[start:], mark) for mark, start in starts.items()}
    with_key = [mark for mark in DELIMITERS if names_a_key(headers[mark], keys)] or list(DELIMITERS)
    marks = [mark for mark in with_key if len(headers[mark]) > 1]
    if not marks:  # one column, in which a text may hold commas and an id may not
        return "," if names_a_key(headers[","], keys) else "\x1f", starts[with_key[0]]
    if len(marks) > 1:
        # A title can keep DuckDB from choosing. The header that most rows match then comes first.
        matching = {mark: [len(row) for row in rows[mark][starts[mark] :]].count(len(headers[mark])) for mark in marks}
        marks.sort(key=lambda mark: (matching[mark], len(headers[mark])), reverse=True)
        with contextlib.suppress(duckdb.InvalidInputException):
            sniffed = _query(SNIFF, *(line.rstrip("\r\n") + "\n" for line in lines))["Delimiter"].to_pylist()
            marks.sort(key=lambda mark: mark not in sniffed)
    return marks[0], starts[marks[0]]


def _first_row(lines: list[str], delimiter: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), TOP_CHARACTERS))
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])


def _query(sql: str, *texts: str, **parameters: object) -> pa.Table:
    """Run SQL in which $path is a file that holds the texts."""
    with tempfile.NamedTemporaryFile() as file, duckdb.connect(config={"threads": 1, "temp_directory": ""}) as database:
        file.writelines(map(str.encode, texts))
        file.flush()
        database.execute("SET enable_progress_bar = false; SET arrow_large_buffer_size = true")
        return database.sql(sql, params={"path": file.name, **parameters}).to_arrow_table()
