"""CSV, as people save it: any of four delimiters, a title above the header, and empty rows."""

import codecs
import csv
import io
import logging
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from labelmill.tables.names import header, header_row, names_a_key
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

log = logging.getLogger(__name__)
BLOCK_BYTES = 8 << 20  # also the longest row
TOP_LINES = 50
TOP_CHARACTERS = 1 << 20
DELIMITERS = ",\t;|"


class _Layout(NamedTuple):
    """How a file's first lines parse under one delimiter."""

    delimiter: str
    header_line: int
    names: list[str]
    has_key: bool  # whether the header names a key column
    matching_rows: int  # rows as wide as the header, or 0 if the header is one cell

    def rank(self) -> tuple[bool, int]:
        """A key column counts most, then rows of the header's width, then the width itself."""
        return self.has_key, self.matching_rows * 1000 + len(self.names)


def read_delimited(stream: IO[bytes], encoding: str, name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    encoding, ending = _check_encoding(stream, encoding, name)
    lines = _top_lines(stream, encoding)
    layouts = [_layout(lines, delimiter, keys) for delimiter in DELIMITERS]
    layout = max(layouts, key=_Layout.rank)
    kept = header(layout.names, name)
    table = pa.table({column: pa.array([], pa.large_string()) for column in kept.values()})
    below_header = "".join(lines[layout.header_line + 1 :])
    if len(lines) < TOP_LINES and not below_header.strip():
        yield table
        return
    reader = _open_reader(stream, encoding, layout, list(kept))
    yield table
    for batch in reader:
        table = pa.table(batch.columns, names=list(kept.values()))
        yield _without_empty_rows(table)
    if len(table):
        _check_last_cell(table.column(-1)[-1].as_py(), ending, name)


def _top_lines(stream: IO[bytes], encoding: str) -> list[str]:
    text = io.TextIOWrapper(stream, encoding, newline="")
    top = text.read(TOP_CHARACTERS)
    text.detach()
    stream.seek(0)
    return io.StringIO(top, newline="").readlines()[:TOP_LINES]


def _open_reader(stream: IO[bytes], encoding: str, layout: _Layout, positions: list[int]) -> Iterator[pa.RecordBatch]:
    """Read the columns at `positions` as strings, from the line below the header."""

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(layout.delimiter + ' \t"') else "skip"

    included = [str(position) for position in positions]
    return pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(
            column_names=[str(position) for position in range(len(layout.names))],
            skip_rows=layout.header_line + 1,
            block_size=BLOCK_BYTES,
            encoding=encoding.removesuffix("-sig"),
            use_threads=False,  # so that errors carry a row number
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(included, pa.large_string()), include_columns=included),
    )


def _check_last_cell(cell: str, ending: str, name: str) -> None:
    """Arrow reads all that follows an unclosed quote as one cell. `ending` is how the file's text ends."""
    spans_lines = "\n" in cell or "\r" in cell
    reaches_end = ending.endswith(cell.rstrip()[-20:])
    if spans_lines and reaches_end and not ending.endswith('"'):
        raise InputError(f"{name}: a quote is never closed, at {cell[:40]!r}. Close it, or write the file again.")


def _check_encoding(stream: IO[bytes], encoding: str, name: str) -> tuple[str, str]:
    """The encoding, and how the text ends. Bytes that are not UTF-8 are Windows-1252, unless some were UTF-8."""
    decoder = codecs.getincrementaldecoder(encoding)()
    ending = ""
    all_ascii = True
    try:
        while block := stream.read(BLOCK_BYTES):
            ending = (ending + decoder.decode(block))[-200:]
            all_ascii = all_ascii and block.isascii()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        ascii_until_error = all_ascii and error.object[: error.start].isascii()
        if encoding == "utf-16" or not ascii_until_error:
            raise
        log.warning("%s is not UTF-8, so it is read as Windows-1252.", name)
        encoding = "cp1252"
        ending = ""
    stream.seek(0)
    return encoding, ending.rstrip()


def _layout(lines: list[str], delimiter: str, keys: Sequence[str]) -> _Layout:
    rows = [_split(line, delimiter) for line in lines]
    header_line = header_row(rows, keys)
    names = rows[header_line]
    matching_rows = 0
    if len(names) > 1:
        matching_rows = sum(len(row) == len(names) for row in rows[header_line:])
    return _Layout(
        delimiter=delimiter,
        header_line=header_line,
        names=names,
        has_key=names_a_key(names, keys),
        matching_rows=matching_rows,
    )


def _split(line: str, delimiter: str) -> list[str]:
    """A line's cells. A long line with few delimiters is cut short, since `csv` refuses a long cell."""
    if line.count(delimiter) <= 1000:
        line = line[: csv.field_size_limit()]
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return next(reader, [])


def _without_empty_rows(table: pa.Table) -> pa.Table:
    """Spreadsheets save an empty row as its delimiters alone."""
    blank = pc.equal(as_strings(table.column(0)), "")
    for values in table.columns[1:]:
        if not pc.any(blank).as_py():
            return table
        blank = pc.and_(blank, pc.equal(as_strings(values), ""))
    return table.filter(pc.invert(blank))
