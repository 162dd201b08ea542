"""CSV, as people save it: any of four delimiters, a title above the header, and empty rows."""

import codecs
import csv
import io
import logging
from collections.abc import Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from labelmill.tables.names import header, header_row
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

log = logging.getLogger(__name__)
BLOCK_BYTES = 8 << 20  # also the longest row
TOP_LINES, TOP_CHARACTERS = 50, 1 << 20
DELIMITERS = ",\t;|"


def read_delimited(stream: IO[bytes], encoding: str, name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    encoding, ending = _survey(stream, encoding, name)
    text = io.TextIOWrapper(stream, encoding, newline="")
    lines = io.StringIO(text.read(TOP_CHARACTERS), newline="").readlines()[:TOP_LINES]
    text.detach()
    stream.seek(0)
    delimiter, top, names = max((_layout(lines, mark, keys) for mark in DELIMITERS), key=lambda found: found[0])[1:]
    kept = {str(place): column for place, column in header(names, name).items()}
    table = pa.table({column: pa.array([], pa.large_string()) for column in kept.values()})
    if len(lines) < TOP_LINES and not "".join(lines[top + 1 :]).strip():
        yield table
        return
    reader = pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(
            column_names=[str(position) for position in range(len(names))],
            skip_rows=top + 1,
            block_size=BLOCK_BYTES,
            encoding=encoding.removesuffix("-sig"),
            use_threads=False,  # so that errors carry a row number
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(delimiter + ' \t"') else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(kept, pa.large_string()), include_columns=kept),
    )
    yield table
    for batch in reader:
        table = pa.table(batch.columns, names=list(kept.values()))
        yield _without_empty_rows(table)
    last = table.column(-1)[-1].as_py() if len(table) else ""
    if ("\n" in last or "\r" in last) and ending.endswith(last.rstrip()[-20:]) and not ending.endswith('"'):
        raise InputError(f"{name}: a quote is never closed, at {last[:40]!r}. Close it, or write the file again.")


def _survey(stream: IO[bytes], encoding: str, name: str) -> tuple[str, str]:
    """The encoding, and how the text ends. Bytes that are not UTF-8 are Windows-1252, unless some were UTF-8."""
    decoder, ending, plain = codecs.getincrementaldecoder(encoding)(), "", True
    try:
        while block := stream.read(BLOCK_BYTES):
            ending, plain = (ending + decoder.decode(block))[-200:], plain and block.isascii()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        if encoding == "utf-16" or not plain or not error.object[: error.start].isascii():
            raise
        log.warning("%s is not UTF-8, so it is read as Windows-1252.", name)
        encoding, ending = "cp1252", ""
    stream.seek(0)
    return encoding, ending.rstrip()


def _layout(lines: list[str], delimiter: str, keys: Sequence[str]) -> tuple[tuple[bool, int], str, int, list[str]]:
    """How well a delimiter fits, the delimiter, and the header's line and names under it."""
    limit = csv.field_size_limit()
    rows = [
        next(
            csv.reader(
                [line if line.count(delimiter) > 1000 else line[:limit]], delimiter=delimiter, skipinitialspace=True
            ),
            [],
        )
        for line in lines
    ]
    top = header_row(rows, keys)
    keyed = bool({key.casefold() for key in keys} & {cell.strip().casefold() for cell in rows[top]})
    alike = sum(len(row) == len(rows[top]) for row in rows[top:]) * (len(rows[top]) > 1)
    return (keyed, alike * 1000 + len(rows[top])), delimiter, top, rows[top]


def _without_empty_rows(table: pa.Table) -> pa.Table:
    """Spreadsheets save an empty row as its delimiters alone."""
    blank = pc.equal(as_strings(table.column(0)), "")
    for values in table.columns[1:]:
        if not pc.any(blank).as_py():
            return table
        blank = pc.and_(blank, pc.equal(as_strings(values), ""))
    return table.filter(pc.invert(blank))
