"""Finds the quoting under which a whole file parses, and checks that parse before any row is given out."""

import glob
import itertools
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import duckdb
import pyarrow as pa

from labelmill_serving import InputError

log = logging.getLogger(__name__)
ROW_BYTES = 8 << 20  # the longest row, and about the size of a batch
DOUBLED = '"'  # a quote within quotes is "", as in RFC 4180
BACKSLASH = "\\"  # it is \", as Spark writes it
UNQUOTED = ""  # no cell is quoted, so a quote is text
# With no error, DuckDB drops all that follows an unclosed quote, and a backslash that escapes nothing.
END = "\ufdd0"  # so this noncharacter is added as the last row
LONE_BACKSLASH = "\ufdd1"  # and this one stands in for such a backslash
ROWS = rf"""
    FROM read_csv(
        $path, columns=$columns, delim=$delimiter, quote=$quote, escape=$escape, comment='', auto_detect=false,
        header=false, hive_partitioning=false, parallel=false, null_padding=true, nullstr=chr(10),
        allow_quoted_nulls=false, max_line_size={ROW_BYTES}, buffer_size={2 * ROW_BYTES}
    ) WHERE regexp_matches(concat(*COLUMNS($kept)), '[^\s\pZ]') OR c0 = '{END}' OFFSET 1
"""


class Layout(NamedTuple):
    delimiter: str
    title_lines: int
    width: int  # the header's number of cells
    kept: list[int]  # the positions of the columns to read
    id_position: int


class _Parse(NamedTuple):
    escape: str
    rows: int
    widths: set[int]
    id_shapes: set[tuple[bool, bool]]  # whether an id has a digit, and whether it has several words
    last_width: int


@dataclass
class Parser:
    text: IO[str]
    name: str
    layout: Layout
    database: duckdb.DuckDBPyConnection
    copy: Path  # where the text is written for DuckDB

    def read(self) -> Iterator[pa.RecordBatch]:
        """The kept columns of the rows that are not blank, with null for the cells that a short row lacks."""
        parse = self._choose()
        width = self.layout.width
        expected = max(parse.widths) if parse.rows > 1 else width
        if self._open_line and parse.last_width < expected:
            raise InputError(
                f"{self.name} ends inside a row, at {self._open_line[:60]!r}. "
                f"Expected {expected} columns, got {parse.last_width}. Write the file again."
            )
        if parse.widths - {width}:
            log.warning(
                "%s: some rows stop before the last of %d columns. Their other cells are empty.", self.name, width
            )
        cells = f"replace(COLUMNS($kept), '{LONE_BACKSLASH}', '\\')" if parse.escape == BACKSLASH else "COLUMNS($kept)"
        rows = self._query(f"SELECT {cells} FROM ({ROWS}) WHERE c0 != '{END}'", parse.escape)
        return rows.to_arrow_reader(parse.rows * ROW_BYTES // max(self.copy.stat().st_size, ROW_BYTES) + 1)

    def _choose(self) -> _Parse:
        """The first reading that holds to the end, with the lines as they are or else tidied."""
        errors = {}
        for tidy, escape in itertools.product([False, True], [DOUBLED, BACKSLASH, UNQUOTED]):
            self._write_copy(tidy, escape)
            try:
                parse = self._parse(escape)
            except (duckdb.InvalidInputException, EOFError) as error:
                errors[escape] = error
                continue
            if escape != UNQUOTED:
                return self._without_swallowed_rows(parse)
            # A quote left open is a stray one in tab-separated text, which is often unquoted, and damage elsewhere.
            damaged = isinstance(errors[DOUBLED], EOFError) and self.layout.delimiter != "\t"
            if len(parse.widths) == 1 and not (damaged or self._quoted_header or self._open_line.count('"') % 2):
                log.warning("%s: its quotes do not enclose whole cells, so they are read as text.", self.name)
                return parse
        raise InputError(f"{self.name}{_explain(errors[DOUBLED])}")

    def _without_swallowed_rows(self, quoted: _Parse) -> _Parse:
        """Two stray quotes can make one valid cell of the rows between them. Its lines then start with ids."""
        if quoted.escape != DOUBLED or self._quoted_header or self._filled_lines <= quoted.rows + 1:
            return quoted
        try:
            plain = self._parse(UNQUOTED)
        except duckdb.InvalidInputException:
            return quoted
        if plain.rows <= quoted.rows or not plain.widths <= quoted.widths:
            return quoted
        chosen = plain if plain.id_shapes <= quoted.id_shapes else quoted
        message = "%s has %d rows if its quotes enclose cells, and %d if they are text. It is read as %d rows."
        log.warning(message, self.name, quoted.rows, plain.rows, chosen.rows)
        return chosen

    def _write_copy(self, tidy: bool, escape: str) -> None:
        """Tidying gives every line one ending, and empties the blank rows that are wider than the header."""
        blank = self.layout.delimiter + ' \t"\r\n'
        self.text.seek(0)
        lines = itertools.islice(self.text, self.layout.title_lines, None)
        first = next(lines)
        newline = "\n" if tidy else first[len(first.rstrip("\r\n")) :] or "\n"
        self._quoted_header = '"' in first
        self._filled_lines = 0
        with self.copy.open("w", encoding="utf-8", newline="") as copy:
            copy.write(newline * self.layout.title_lines)
            for line in itertools.chain([first], lines):
                self._filled_lines += 1
                last = line
                if tidy:
                    is_wide_blank = not line.strip(blank) and line.count(self.layout.delimiter) >= self.layout.width
                    line = newline if is_wide_blank else line.rstrip("\r\n") + newline
                if escape == BACKSLASH:
                    line = re.sub(r'(\\[\\"])|\\', lambda match: match[1] or LONE_BACKSLASH, line)
                copy.write(line)
            copy.write(newline + END + newline)
        self._open_line = "" if last.endswith(("\n", "\r")) or not last.strip(blank) else last

    def _parse(self, escape: str) -> _Parse:
        query = rf"""
            SELECT count(*), max(number), width, regexp_matches(id, '\d'), regexp_matches(id, '\S\s+\S'), is_end
            FROM (
                SELECT list_count(list_value(*COLUMNS(*))) AS width, c{self.layout.id_position} AS id,
                    row_number() OVER () AS number, c0 = '{END}' AS is_end
                FROM ({ROWS})
            ) GROUP BY ALL ORDER BY max(number)
        """
        groups = self._query(query, escape).fetchall()
        if not groups or not groups.pop()[-1]:
            raise EOFError
        widths = [group[2] for group in groups] or [self.layout.width]
        rows = sum(group[0] for group in groups)
        return _Parse(escape, rows, set(widths), id_shapes={group[3:5] for group in groups}, last_width=widths[-1])

    def _query(self, query: str, escape: str) -> duckdb.DuckDBPyRelation:
        parameters = {
            "path": glob.escape(str(self.copy)),
            "columns": {f"c{position}": "VARCHAR" for position in range(self.layout.width)},
            "kept": [f"c{position}" for position in self.layout.kept],
            "delimiter": self.layout.delimiter,
            "quote": '"' if escape else "",
            "escape": escape,
        }
        return self.database.sql(query, params=parameters)


def _explain(error: Exception) -> str:
    """What follows the file's name in a refusal."""
    line = re.search(r"Line: (\d+)\nOriginal Line: \s*(.{0,60})", str(error))
    place = f", near line {line[1]}, at {line[2]!r}" if line else ""
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", str(error)):
        return f"{place}: the row is too long. Expected {counts[1]} columns. Quote the cells that hold the delimiter."
    if "Maximum line size" in str(error):
        return f"{place}: a row is longer than 8 MiB, or a quote is never closed. Shorten the row, or close the quote."
    return f"{place}: a quote is never closed, or is closed inside a cell. Write a quote within quotes twice."
