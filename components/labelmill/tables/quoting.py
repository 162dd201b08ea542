"""Has DuckDB parse delimited text, and checks that no quote swallows rows."""

import contextlib
import logging
import re
import tempfile
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from labelmill_serving import InputError

log = logging.getLogger(__name__)
END = "\ufdd0"  # added as the last row, since DuckDB drops all that follows an unclosed quote
LONE_BACKSLASH = "\ufdd1"  # stands in for a backslash that escapes nothing, which DuckDB would drop too
ROWS = rf"""SELECT replace(COLUMNS(*), '{LONE_BACKSLASH}', '\') FROM read_csv(
    $path, columns=$columns, delim=$delimiter, quote=$quote, escape=$escape, auto_detect=false, header=true,
    hive_partitioning=false, parallel=false, null_padding=true, nullstr=chr(10), allow_quoted_nulls=false,
    max_line_size={8 << 20}
) WHERE regexp_matches(concat(*COLUMNS($kept)), '[^\s\pZ]')"""
SETTINGS: dict[str, Any] = {"threads": 1, "temp_directory": "", "arrow_large_buffer_size": True}


@dataclass
class Parser:
    name: str
    delimiter: str
    title_lines: int
    width: int  # the header's number of cells
    kept: list[int]  # the positions of the columns to read
    id_position: int

    def read(self, text: str, may_be_unquoted: bool) -> pa.Table:
        """The rows below the header that are not blank, with null for the cells that a short row lacks."""
        try:
            quoted = self._quoted(text)
        except (duckdb.InvalidInputException, EOFError) as error:
            # A quote left open is a stray one in tab-separated text, which is often unquoted, and damage elsewhere.
            damaged = isinstance(error, EOFError) and self.delimiter != "\t"
            plain = self._unquoted(text) if may_be_unquoted and not damaged else None
            if not plain or len(set(widths(plain))) > 1:
                raise self._refusal(str(error)) from None
            log.warning("%s: its quotes do not enclose whole cells, so they are read as text.", self.name)
            return plain
        # Two stray quotes can make one valid cell of the rows between them. Its lines then start with ids.
        line_breaks = max(text.count(mark, 0, len(text) - 2) for mark in "\r\n")
        plain = self._unquoted(text) if may_be_unquoted and line_breaks > len(quoted) else None
        if not plain or len(plain) <= len(quoted) or not set(widths(plain)) <= set(widths(quoted)):
            return quoted
        chosen = plain if self._id_shapes(plain) <= self._id_shapes(quoted) else quoted
        message = "%s has %d rows if its quotes enclose cells, and %d if they are text. It is read as %d rows."
        log.warning(message, self.name, len(quoted), len(plain), len(chosen))
        return chosen

    def _quoted(self, text: str) -> pa.Table:
        with contextlib.suppress(duckdb.InvalidInputException, EOFError):
            return self._parse(text, escape='"')
        if '\\"' in text:  # as Spark writes a quote within quotes
            with contextlib.suppress(duckdb.InvalidInputException, EOFError):
                marked = re.sub(r'(\\[\\"])|\\', lambda match: match[1] or LONE_BACKSLASH, self._tidy(text))
                return self._parse(marked, escape="\\")
        return self._parse(self._tidy(text), escape='"')

    def _unquoted(self, text: str) -> pa.Table | None:
        with contextlib.suppress(duckdb.InvalidInputException):
            return self._parse(self._tidy(text), escape="")
        return None

    def _tidy(self, text: str) -> str:
        """DuckDB refuses mixed line endings, and blank rows that are wider than the header."""
        wide_blank_row = rf'(?m)^(?:[ "]*[{self.delimiter}]){{{self.width},}}[ "]*$'
        return re.sub(wide_blank_row, "", text.replace("\r\n", "\n").replace("\r", "\n"))

    def _parse(self, text: str, escape: str) -> pa.Table:
        newline = ending[0] if (ending := re.search(r"\r\n?|\n", text)) else "\n"
        rows = query(
            ROWS,
            text,
            newline + self.delimiter.join([END] * self.width) + newline,
            columns={f"c{position}": "VARCHAR" for position in range(self.width)},
            kept=[f"c{position}" for position in self.kept],
            delimiter=self.delimiter,
            quote='"' if escape else "",
            escape=escape,
        )
        if not len(rows) or rows[0][-1].as_py() != END:
            raise EOFError
        return rows[:-1]

    def _id_shapes(self, rows: pa.Table) -> set[tuple[bool, bool]]:
        """For each id, whether it has a digit, and whether it has several words."""
        ids = rows[self.id_position].drop_null().to_pylist()
        return {(any(map(str.isdigit, each)), len(each.split()) > 1) for each in ids}

    def _refusal(self, error: str) -> InputError:
        line = re.search(r"Line: (\d+)\nOriginal Line: \s*(.{0,60})", error)
        place = f"{self.name}, near line {int(line[1]) + self.title_lines}, at {line[2]!r}" if line else self.name
        if "Expected Number of Columns" in error:
            return InputError(f"{place}: Expected {self.width} columns, got more. Quote cells that hold the delimiter.")
        if "Maximum line size" in error:
            return InputError(f"{place}: a row is longer than 8 MiB, or a quote is never closed. Shorten or close it.")
        return InputError(f"{place}: a quote is never closed, or is closed inside a cell. Write an inner quote twice.")


def widths(rows: pa.Table) -> list[int]:
    return np.sum([values.is_valid().to_numpy() for values in rows.columns], axis=0).tolist()


def query(sql: str, *texts: str, **parameters: object) -> pa.Table:
    """Run SQL in which $path is a file that holds the texts."""
    with tempfile.NamedTemporaryFile() as file, duckdb.connect(config=SETTINGS) as database:
        file.writelines(map(str.encode, texts))
        file.flush()
        database.execute("SET enable_progress_bar = false")
        return database.sql(sql, params={"path": file.name, **parameters}).to_arrow_table()
