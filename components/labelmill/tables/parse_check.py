"""Checks a parse of delimited text: that no quote swallows rows, and that the text was not cut off."""

import contextlib
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving import InputError

log = logging.getLogger(__name__)
END = "\ufdd0"  # added as the last row, since DuckDB drops all that follows an unclosed quote
LONE_BACKSLASH = "\ufdd1"  # stands in for a backslash that escapes nothing, which DuckDB would drop too


@dataclass
class CheckedParser:
    parse: Callable[..., pa.Table]  # of texts to be joined, a `quote` and an `escape`
    name: str
    delimiter: str
    title_lines: int
    width: int  # the header's number of cells
    id_position: int

    def read(self, text: str, may_be_unquoted: bool) -> pa.Table:
        """The rows below the header that are not blank, with null for the cells that a short row lacks."""
        rows = self._with_no_row_swallowed(text, may_be_unquoted)
        *others, last = _widths(rows) or [self.width]
        # A last row was cut off if it is shorter than all others, or shorter than any and has no line ending.
        expected = min(others, default=0) if text[-1] in "\r\n" else max(others, default=self.width)
        if last < expected:
            raise InputError(f"{self.name} ends inside a row. Expected {expected} columns, got {last}. Write it whole.")
        if short := rows[self.width - 1].null_count:
            log.warning("%s: %d rows stop before the last column. The absent cells are empty.", self.name, short)
        return rows

    def _with_no_row_swallowed(self, text: str, may_be_unquoted: bool) -> pa.Table:
        try:
            quoted = self._quoted(text)
        except (duckdb.InvalidInputException, EOFError) as error:
            # A quote left open is a stray one in tab-separated text, which is often unquoted, and damage elsewhere.
            damaged = isinstance(error, EOFError) and self.delimiter != "\t"
            plain = self._unquoted(text) if may_be_unquoted and not damaged else None
            if not plain or len(set(_widths(plain))) > 1:
                raise self._refusal(str(error)) from None
            log.warning("%s: its quotes do not enclose whole cells, so they are read as text.", self.name)
            return plain
        # Two stray quotes can make one valid cell of the rows between them. Its lines then start with ids.
        line_breaks = max(text.count(mark, 0, len(text) - 2) for mark in "\r\n")
        plain = self._unquoted(text) if may_be_unquoted and line_breaks > len(quoted) else None
        if not plain or len(plain) <= len(quoted) or not set(_widths(plain)) <= set(_widths(quoted)):
            return quoted
        chosen = plain if self.width > 1 and self._id_shapes(plain) <= self._id_shapes(quoted) else quoted
        message = "%s has %d rows if its quotes enclose cells, and %d if they are text. It is read as %d rows."
        log.warning(message, self.name, len(quoted), len(plain), len(chosen))
        return chosen

    def _quoted(self, text: str) -> pa.Table:
        with contextlib.suppress(duckdb.InvalidInputException, EOFError):
            return self._to_the_end(text, escape='"')
        try:
            return self._to_the_end(self._tidy(text, cell=r'"(?:[^"]++|"")*+"'), escape='"')
        except (duckdb.InvalidInputException, EOFError):
            if '\\"' in text:  # as Spark writes a quote within quotes
                with contextlib.suppress(duckdb.InvalidInputException, EOFError):
                    return self._with_backslashes(text)
            raise

    def _with_backslashes(self, text: str) -> pa.Table:
        marked = re.sub(r'(\\[\\"])|\\', lambda match: match[1] or LONE_BACKSLASH, text)
        rows = self._to_the_end(self._tidy(marked, cell=r'"(?:[^"\\]++|\\.)*+"'), escape="\\")
        return pa.table([pc.replace_substring(each, LONE_BACKSLASH, "\\") for each in rows.columns], rows.column_names)

    def _unquoted(self, text: str) -> pa.Table | None:
        with contextlib.suppress(duckdb.InvalidInputException):
            return self._to_the_end(self._tidy(text, cell='""'), escape="")
        return None

    def _tidy(self, text: str, cell: str) -> str:
        """DuckDB refuses mixed line endings, and blank rows wider than the header. A quoted `cell` stays as it is."""
        wide_blank_row = rf'(?:[ "]*[{self.delimiter}]){{{self.width},}}[ "]*(?![^\r\n])'
        pattern = rf"(?<![^{self.delimiter}\r\n])( *{cell})|(?:\r\n?|\n)(?:{wide_blank_row})?"
        return re.sub(pattern, lambda match: match[1] or "\n", text)

    def _to_the_end(self, text: str, escape: str) -> pa.Table:
        newline = ending[0] if (ending := re.search(r"\r\n?|\n", text)) else "\n"
        last_row = newline + self.delimiter.join([END] * self.width) + newline
        rows = self.parse(text, last_row, quote='"' if escape else "", escape=escape)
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


def _widths(rows: pa.Table) -> list[int]:
    return np.sum([values.is_valid().to_numpy() for values in rows.columns], axis=0).tolist()
