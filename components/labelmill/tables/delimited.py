"""Delimited text: finds the header below any title, and tells short rows from a file that was cut off."""

import csv
import io
import logging
from collections.abc import Sequence

import pyarrow as pa

from labelmill.tables.names import TOP_ROWS, header, header_row, names_a_key
from labelmill.tables.quoting import Parser, query, widths
from labelmill_serving import InputError

log = logging.getLogger(__name__)
TOP_CHARACTERS = 1 << 20
DELIMITERS = ",\t;|"
SNIFF = "SELECT Delimiter FROM sniff_csv($path, all_varchar=true, ignore_errors=true)"


def read_delimited(text: str, name: str, keys: Sequence[str]) -> pa.Table:
    lines = io.StringIO(text[:TOP_CHARACTERS], newline="").readlines()[:TOP_ROWS]
    delimiter, start = _find_header(lines, keys)
    title = "".join(lines[:start])
    if title.strip(DELIMITERS + " \r\n"):
        log.info("%s: the header is on line %d. Left out above it: %r", name, start + 1, title.strip()[:60])
    cells = _first_row(lines[start:], delimiter)
    kept = header(cells, name)
    id_position = next((position for position in kept if names_a_key([kept[position]], keys)), min(kept))
    parser = Parser(name, delimiter, title_lines=start, width=len(cells), kept=list(kept), id_position=id_position)
    rows = parser.read(text.removeprefix(title), may_be_unquoted='"' not in lines[start])
    *others, last = widths(rows) or [len(cells)]
    # A last row was cut off if it is shorter than all others, or shorter than any and has no line ending.
    expected = min(others, default=0) if text[-1] in "\r\n" else max(others, default=len(cells))
    if last < expected:
        raise InputError(f"{name} ends inside a row. Expected {expected} columns, got {last}. Write it whole.")
    if short := rows[len(cells) - 1].null_count:
        log.warning("%s: %d rows stop before the last column. Their other cells are read as empty.", name, short)
    return pa.table({column: rows[position].fill_null("") for position, column in kept.items()})


def _find_header(lines: list[str], keys: Sequence[str]) -> tuple[str, int]:
    """The delimiter and the header's line. DuckDB chooses among the delimiters that split the first header."""
    starts = {mark: header_row([_first_row([line], mark) for line in lines], keys) for mark in DELIMITERS}
    headers = {mark: _first_row(lines[start:], mark) for mark, start in starts.items()}
    with_key = [mark for mark in DELIMITERS if names_a_key(headers[mark], keys)] or list(DELIMITERS)
    marks = [mark for mark in with_key if len(headers[mark]) > 1] or with_key[:1]
    # A title may hold a delimiter too, but the line below it then does not.
    marks = [mark for mark in marks if all(mark in line for line in lines[starts[mark] :][:2])] or marks
    start = min(starts[mark] for mark in marks)
    marks = [mark for mark in marks if starts[mark] == start]
    if len(marks) > 1:
        sniffed = query(SNIFF, "".join(line.rstrip("\r\n") + "\n" for line in lines[start:]))["Delimiter"].to_pylist()
        marks.sort(key=lambda mark: mark not in sniffed)
    return marks[0], start


def _first_row(lines: list[str], delimiter: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), TOP_CHARACTERS))
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
