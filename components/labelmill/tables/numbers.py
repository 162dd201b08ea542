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
SAMPLE_VALUES = 50  # values that decide whether a column is worth checking in full


class NumberReader:
    """Rewrites one file's numbers with a decimal point and no separators."""

    def __init__(self, file: str, keys: Sequence[str]) -> None:
        self._file = file
        self._keys = {key.casefold() for key in keys}
        self._marks: dict[str, str] = {}  # by column, once its own values have shown it

    def read(self, table: pa.Table) -> pa.Table:
        strings = [
            field.name
            for field in table.schema
            if field.type == pa.large_string() and field.name.casefold() not in self._keys
        ]
        with_commas = [name for name in strings if _may_be_numbers_with_commas(table[name])]
        if not with_commas and "," not in self._marks.values():
            return table
        possible_marks = {}
        for name in strings:
            if name in with_commas or _holds(table[name], "."):
                possible_marks[name] = _possible_marks(table[name])
        for name, marks in possible_marks.items():
            if len(marks) == 1:
                self._marks[name] = marks[0]
        for name, marks in possible_marks.items():
            if not marks:  # not a column of numbers
                continue
            mark = self._marks.get(name) or self._infer_mark(name, table[name], has_commas=name in with_commas)
            if mark:
                table = table.set_column(table.column_names.index(name), name, _normalize(table[name], mark))
        return table

    def _infer_mark(self, name: str, values: pa.ChunkedArray, has_commas: bool) -> str | None:
        """The decimal mark of a column that fits both, judging by the other columns. None leaves it as it is."""
        marks_in_file = set(self._marks.values())
        if has_commas and len(marks_in_file) == 1:
            return marks_in_file.pop()
        if not has_commas and marks_in_file != {","}:
            return None
        # Even where the file's other columns have decimal commas, 1.234 is too common a decimal to read as 1234.
        example = values.filter(pc.match_substring_regex(values, "[.,]"))[0].as_py()
        raise InputError(
            f"{self._file}, column {name!r}: {example!r} is ambiguous, since its separator could mark "
            "decimals or thousands. Save numbers with a decimal point and no thousands separator."
        )


def _may_be_numbers_with_commas(values: pa.ChunkedArray) -> bool:
    return _holds(values, ",") and bool(_possible_marks(values[:SAMPLE_VALUES]))


def _holds(values: pa.ChunkedArray, character: str) -> bool:
    return bool(pc.any(pc.match_substring(values, character)).as_py())


def _possible_marks(values: pa.ChunkedArray) -> list[str]:
    """The decimal marks under which every value is a number, or missing."""
    texts = as_texts(values)
    marks = []
    for mark, pattern in PATTERNS.items():
        if pc.all(pc.match_substring_regex(texts, pattern)).as_py():
            marks.append(mark)
    return marks


def _normalize(values: pa.ChunkedArray, mark: str) -> pa.Array:
    thousands = "." if mark == "," else ","
    ungrouped = pc.replace_substring_regex(as_texts(values), rf"[{thousands} '\x{{a0}}\x{{202f}}]", "")
    return pc.replace_substring(ungrouped, ",", ".")
