"""Delimited text: finds the header below any title, and has DuckDB parse the rows."""

import csv
import glob
import io
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import duckdb
import pyarrow as pa

from labelmill.tables.names import TOP_ROWS, header, header_row, names_a_key
from labelmill.tables.quoting import Layout, Parser

log = logging.getLogger(__name__)
TOP_CHARACTERS = 1 << 20
DELIMITERS = ",\t;|"


def read_delimited(text: IO[str], name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    lines = io.StringIO(text.read(TOP_CHARACTERS), newline="").readlines()[:TOP_ROWS]
    csv.field_size_limit(max(csv.field_size_limit(), TOP_CHARACTERS))
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(config={"threads": 1, "temp_directory": "", "autoinstall_known_extensions": False}) as database,
    ):
        copy = Path(folder, "rows.csv")
        delimiter, title_lines = _find_header(lines, keys, database, copy)
        if title := "".join(lines[:title_lines]).strip(DELIMITERS + " \r\n"):
            log.info("%s: the header is on line %d. Left out above it: %r", name, title_lines + 1, title[:60])
        cells = _cells(lines[title_lines:], delimiter)
        kept = header(cells, name)
        ids = [position for position, column in kept.items() if names_a_key([column], keys)]
        layout = Layout(delimiter, title_lines, width=len(cells), kept=list(kept), id_position=min(ids or kept))
        batches = Parser(text, name, layout, database, copy).read()
        schema = pa.schema([(column, pa.large_string()) for column in kept.values()])
        yield schema.empty_table()
        for batch in batches:
            yield pa.Table.from_arrays([values.fill_null("") for values in batch.columns], schema=schema)


def _find_header(
    lines: list[str], keys: Sequence[str], database: duckdb.DuckDBPyConnection, copy: Path
) -> tuple[str, int]:
    """The delimiter, and the number of lines above the header.

    DuckDB's sniffer chooses among the delimiters that split a header, with a key column if any has one. It is not
    asked what to skip, as it would skip the header above short rows, and rows that start with #.
    """
    starts = {mark: header_row([_cells([line], mark) for line in lines], keys) for mark in DELIMITERS}
    headers = {mark: _cells(lines[start:], mark) for mark, start in starts.items()}
    with_key = [mark for mark in DELIMITERS if names_a_key(headers[mark], keys)] or list(DELIMITERS)
    marks = [mark for mark in with_key if len(headers[mark]) > 1] or with_key[:1]
    if len(marks) > 1:
        copy.write_text("".join(line.rstrip("\r\n") + "\n" for line in lines), "utf-8")
        query = "SELECT Delimiter FROM sniff_csv($path, all_varchar=true, ignore_errors=true)"
        [(sniffed,)] = database.sql(query, params={"path": glob.escape(str(copy))}).fetchall()
        marks.sort(key=lambda mark: mark != sniffed)
    return marks[0], starts[marks[0]]


def _cells(lines: list[str], delimiter: str) -> list[str]:
    """The cells of the row that the lines start with."""
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
