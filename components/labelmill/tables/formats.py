"""Parquet and Excel workbooks."""

import datetime as dt
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from labelmill.tables.batches import PIECE_ROWS, regrouped
from labelmill.tables.names import TOP_ROWS, header, header_row, names_a_key
from labelmill_serving import InputError

EXACT_DIGITS = 1e15  # a spreadsheet rounds whole numbers from here up
COLUMN_BUFFER = 1 << 16  # bytes; with no buffer, Arrow reads each column of a row group whole


def read_parquet(path: Path, name: str) -> Iterator[pa.Table]:
    # With a Python file, Arrow's threads would call the interpreter, which aborts the process if it is exiting.
    with pa.OSFile(str(path)) as stream:
        file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=COLUMN_BUFFER)
        kept = header(file.schema_arrow.names, name)
        for batch in regrouped(file.iter_batches(PIECE_ROWS), file.schema_arrow):
            yield pa.table({column: batch.column(position) for position, column in kept.items()})


def read_workbook(path: Path, name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    rows = _choose_sheet(_read_sheets(path, name), name, keys)
    header_line = header_row(rows[:TOP_ROWS], keys)
    body = [row for row in rows[header_line + 1 :] if any(cell.strip() for cell in row)]
    columns = {}
    for position, column in header(rows[header_line], name).items():
        columns[column] = pa.array([row[position] for row in body], pa.large_string())
    yield pa.table(columns)


def _read_sheets(path: Path, name: str) -> dict[str, list[list[str]]]:
    """The rows of each sheet that has any, as text."""
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {title: book.get_sheet_by_name(title).to_python() for title in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook that can be read ({error}). Save it as CSV.") from None
    as_text = {}
    for title, rows in sheets.items():
        if rows:
            as_text[title] = [list(map(_spreadsheet_cell, row)) for row in rows]
    return as_text


def _choose_sheet(sheets: dict[str, list[list[str]]], name: str, keys: Sequence[str]) -> list[list[str]]:
    """The one sheet that names a key column, or else the only sheet."""
    with_key = []
    for title, rows in sheets.items():
        if any(names_a_key(row, keys) for row in rows[:TOP_ROWS]):
            with_key.append(title)
    titles = with_key or list(sheets)
    if len(titles) != 1:
        raise InputError(f"{name} has {len(titles)} sheets that could hold the table: {titles}. Keep one.")
    return sheets[titles[0]]


def _spreadsheet_cell(value: object) -> str:
    if isinstance(value, float | int) and abs(value) >= EXACT_DIGITS:
        return f"{value:.16e}"  # as an id, this is refused
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat(" ") if isinstance(value, dt.datetime) else str(value)
