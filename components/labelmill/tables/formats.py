"""Parquet and Excel workbooks."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from labelmill.tables.names import header, header_row
from labelmill.tables.records import BATCH_ROWS, json_cell
from labelmill_serving import InputError

EXACT_DIGITS = 1e15  # a spreadsheet rounds whole numbers from here up


def read_parquet(stream: IO[bytes], name: str) -> Iterator[pa.Table]:
    file = pq.ParquetFile(stream, pre_buffer=False)
    kept = header(file.schema_arrow.names, name)
    for batch in file.iter_batches(BATCH_ROWS) if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
        yield pa.table({column: _scalars(batch.column(place)) for place, column in kept.items()})


def read_workbook(stream: IO[bytes], name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheets = {title: book.get_sheet_by_name(title).to_python() for title in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook that can be read ({error}). Save it as CSV.") from None
    tables = {title: [list(map(_spreadsheet_cell, row)) for row in rows] for title, rows in sheets.items() if rows}
    wanted = {key.casefold() for key in keys}
    keyed = {
        t: rows for t, rows in tables.items() if any(c.strip().casefold() in wanted for row in rows[:50] for c in row)
    }
    if len(tables := keyed or tables) != 1:
        raise InputError(f"{name} has {len(tables)} sheets that could hold the table: {list(tables)}. Keep one.")
    (rows,) = tables.values()
    top = header_row(rows[:50], keys)
    body = [row for row in rows[top + 1 :] if any(cell.strip() for cell in row)]
    kept = header(rows[top], name)
    yield pa.table(
        {column: pa.array([row[place] for row in body], pa.large_string()) for place, column in kept.items()}
    )


def _spreadsheet_cell(value: object) -> str:
    if isinstance(value, float | int) and abs(value) >= EXACT_DIGITS:
        return f"{value:.16e}"  # as an id, this is refused
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat(" ") if isinstance(value, dt.datetime) else str(value)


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
        return pa.array(map(json_cell, values.to_pylist()), pa.large_string())
