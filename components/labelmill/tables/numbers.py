"""Decimal commas and thousands separators. 1,234 could be either, so it takes other numbers to tell."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving import InputError
from labelmill_serving.columns import as_texts

_GROUPED = r"[1-9]\d{0,2}(?:[%s '\x{a0}\x{202f}]\d{3})+"
PATTERNS = {  # by decimal mark
    ",": rf"^[+-]?(?:\d*|{_GROUPED % '.'})(?:,\d+)?(?:[eE][+-]?\d+)?$",
    ".": rf"^[+-]?(?:\d*|{_GROUPED % ','})(?:\.\d*)?(?:[eE][+-]?\d+)?$",
}
GLANCE = 50  # values that decide whether a column is worth checking in full


class NumberReader:
    """Rewrites one file's numbers with a decimal point and no separators."""

    def __init__(self, file: str, keys: Sequence[str]) -> None:
        self._file, self._keys = file, {key.casefold() for key in keys}
        self._marks: dict[str, str] = {}  # by column, once its own values have shown it

    def read(self, table: pa.Table) -> pa.Table:
        strings = [
            field.name
            for field in table.schema
            if field.type == pa.large_string() and field.name.casefold() not in self._keys
        ]
        commas = [name for name in strings if _holds(table[name], ",") and _marks(table[name][:GLANCE])]
        if not commas and "," not in self._marks.values():
            return table
        fitting = {name: _marks(table[name]) for name in strings if name in commas or _holds(table[name], ".")}
        self._marks |= {name: marks[0] for name, marks in fitting.items() if len(marks) == 1}
        in_file = set(self._marks.values())
        for name in (name for name, marks in fitting.items() if marks):
            mark = self._marks.get(name)
            if mark is None and name not in commas and in_file != {","}:
                continue
            # Elsewhere in the file a comma is decimal, yet 1.234 is too common a decimal to assume otherwise.
            if mark is None and (len(in_file) != 1 or name not in commas):
                example = table[name].filter(pc.match_substring_regex(table[name], "[.,]"))[0].as_py()
                raise InputError(
                    f"{self._file}, column {name!r}: {example!r} is ambiguous, since its separator could mark "
                    "decimals or thousands. Save numbers with a decimal point and no thousands separator."
                )
            table = table.set_column(table.column_names.index(name), name, _plain(table[name], mark or min(in_file)))
        return table


def _holds(values: pa.ChunkedArray, character: str) -> bool:
    return bool(pc.any(pc.match_substring(values, character)).as_py())


def _marks(values: pa.ChunkedArray) -> list[str]:
    """The decimal marks under which every value is a number, or missing."""
    texts = as_texts(values)
    return [mark for mark, pattern in PATTERNS.items() if pc.all(pc.match_substring_regex(texts, pattern)).as_py()]


def _plain(values: pa.ChunkedArray, mark: str) -> pa.Array:
    bare = pc.replace_substring_regex(as_texts(values), rf"[{'.' if mark == ',' else ','} '\x{{a0}}\x{{202f}}]", "")
    return pc.replace_substring(bare, ",", ".")
