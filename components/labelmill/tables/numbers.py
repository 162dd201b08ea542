"""Decimal commas and thousands separators. 1,234 could be either, so it takes other numbers to tell."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving import InputError
from labelmill_serving.columns import as_texts

_GROUPED = r"[1-9]\d{0,2}(?:[%s '\x{a0}\x{202f}]\d{3})+"
PATTERNS = {  # by decimal mark
    ",": rf"^[+-]?(?:\d*|{_GROUPED % '.'})(?:,\d+)?(?:[eE][+-]?\d+)?$",
    ".": rf"^[+-]?(?:\d*|{_GROUPED % ','})(?:\.\d*)?(?:[eE][+-]?\d+)?$",
}
LIST = r"\d,.*,|\d, \d"  # such as the ticked boxes 1,2,3
MAX_STRAY_SHARE = 0.1  # of a column's values, for it to be taken for numbers unasked
SAMPLE_VALUES = 200  # values that decide whether a column is worth checking in full


class NumberReader:
    """Rewrites one file's numbers with a decimal point and no separators.

    Args:
        file: The file's name, for messages.
        keys: Names of id columns, which stay as written.
        kinds: The columns' known kinds. Only "numeric" ones are rewritten, and their stray words stay.
        guess: Whether columns of unknown kind are rewritten too. Either way they show which mark the file uses.
    """

    def __init__(self, file: str, keys: Sequence[str], kinds: Mapping[str, str], guess: bool) -> None:
        self._file = file
        self._guess = guess
        self._kinds = {column.casefold(): kind for column, kind in kinds.items()}
        self._kinds |= kinds  # where two names differ only by case, each has its own kind
        self._keys = {key.casefold() for key in keys}
        self._marks: dict[str, str] = {}  # by column, once its own values have shown it

    def read(self, table: pa.Table, guessable: Collection[str], typed: bool) -> pa.Table:
        """Columns of unknown kind count only if `guessable`, and in a `typed` format only if they have no strays."""
        columns = dict(zip(table.column_names, table.columns, strict=True))
        stray_shares = {}  # the share of stray values that each column of numbers may hold
        for name, values in columns.items():
            if values.type != pa.large_string() or name.casefold() in self._keys:
                continue
            if self._kind(name) == "numeric":
                stray_shares[name] = 1.0
            elif self._kind(name) is None and name in guessable:
                stray_shares[name] = 0.0 if typed else MAX_STRAY_SHARE
        rewritable = {name for name in stray_shares if self._guess or self._kind(name)}
        if not rewritable:
            return table
        with_commas = {name for name, share in stray_shares.items() if _may_have_commas(columns[name], share)}
        if not with_commas and "," not in self._marks.values():
            return table
        possible_marks = {}
        for name, share in stray_shares.items():
            if name in with_commas or _holds(columns[name], "."):
                possible_marks[name] = _possible_marks(columns[name], share)
        self._marks |= {name: marks[0] for name, marks in possible_marks.items() if len(marks) == 1}
        marks_in_file = set(self._marks.values())
        for name, marks in possible_marks.items():
            if marks and name in rewritable:
                mark = self._marks.get(name) or self._infer_mark(name, columns[name], marks_in_file)
                if mark:
                    columns[name] = _normalize(columns[name], mark)
        return pa.table(columns)

    def _kind(self, name: str) -> str | None:
        return self._kinds.get(name) or self._kinds.get(name.casefold())

    def _infer_mark(self, name: str, values: pa.ChunkedArray, marks_in_file: set[str]) -> str | None:
        """The decimal mark of a column that fits both, judging by the other columns. None leaves it as it is."""
        texts = as_texts(values)
        separated = texts.filter(pc.and_(_fits(texts, ","), pc.match_substring_regex(texts, "[.,]")))
        has_commas = _holds(separated, ",")
        if has_commas and len(marks_in_file) == 1:
            return min(marks_in_file)
        if not len(separated) or (not has_commas and marks_in_file != {","}):
            return None
        # Even where the file's other columns have decimal commas, 1.234 is too common a decimal to read as 1234.
        raise InputError(
            f"{self._file}, column {name!r}: {separated[0].as_py()!r} is ambiguous, since its separator could mark "
            "decimals or thousands. Save numbers with a decimal point and no thousands separator. "
            "If the column does not hold numbers, declare it under columns.categorical or columns.text."
        )


def _may_have_commas(values: pa.ChunkedArray, stray_share: float) -> bool:
    """A quick look, which spares texts the full one."""
    if not _holds(values, ","):
        return False
    sample = as_texts(values[:SAMPLE_VALUES])
    return stray_share == 1 or bool(pc.any(pc.or_(_fits(sample, ","), _fits(sample, "."))).as_py())


def _holds(values: pa.ChunkedArray, character: str) -> bool:
    return bool(pc.any(pc.match_substring(values, character)).as_py())


def _fits(texts: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(texts, PATTERNS[mark])


def _possible_marks(values: pa.ChunkedArray, stray_share: float) -> list[str]:
    """The decimal marks that fit all of a column's numbers. There are none if it is not a column of numbers."""
    texts = as_texts(values)
    texts = texts.filter(pc.not_equal(texts, ""))
    fits = {mark: _fits(texts, mark) for mark in PATTERNS}
    strays = texts.filter(pc.invert(pc.or_(*fits.values())))
    if len(strays) > stray_share * len(texts):
        return []
    if stray_share < 1 and pc.match_substring_regex(strays, LIST).true_count:
        return []
    return [mark for mark in PATTERNS if fits[mark].true_count == len(texts) - len(strays)]


def _normalize(values: pa.ChunkedArray, mark: str) -> pa.Array:
    texts = as_texts(values)
    thousands = "." if mark == "," else ","
    ungrouped = pc.replace_substring_regex(texts, rf"[{thousands} '\x{{a0}}\x{{202f}}]", "")
    return pc.if_else(_fits(texts, mark), pc.replace_substring(ungrouped, ",", "."), texts)
