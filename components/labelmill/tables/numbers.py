"""Decimal commas and thousands separators. 1,234 could be either, so it takes other numbers to tell."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from labelmill.tables.batches import spooled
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
        shares = self._stray_shares(table, guessable, typed)
        return _rewrite(table, self._choose_marks([table], shares))

    def read_batches(self, batches: Iterator[pa.Table], guessable: Collection[str], typed: bool) -> Iterator[pa.Table]:
        """As `read` of the batches joined. The last may show the mark, so none is rewritten until all have come."""
        for first in batches:
            shares = self._stray_shares(first, guessable, typed)
            if not shares:
                yield first
                continue
            with spooled(itertools.chain([first], batches)) as spool:
                marks = self._choose_marks(spool, shares)
                yield from (_rewrite(table, marks) for table in spool)

    def _stray_shares(self, table: pa.Table, guessable: Collection[str], typed: bool) -> dict[str, float]:
        """The share of stray values that each column of numbers may hold. It is empty if none may be rewritten."""
        shares = {}
        for name, stored in zip(table.column_names, table.schema.types, strict=True):
            if stored != pa.large_string() or name.casefold() in self._keys:
                continue
            if self._kind(name) == "numeric":
                shares[name] = 1.0
            elif self._kind(name) is None and name in guessable:
                shares[name] = 0.0 if typed else MAX_STRAY_SHARE
        return shares if self._guess or any(map(self._kind, shares)) else {}

    def _choose_marks(self, batches: Iterable[pa.Table], shares: Mapping[str, float]) -> dict[str, str]:
        """The decimal mark of each column to rewrite. The batches are gone through more than once."""
        with_commas = _with_commas(batches, shares)
        if not with_commas and "," not in self._marks.values():
            return {}
        separated = with_commas | _holding(batches, shares, ".")
        tallies = {name: _Tally() for name in shares if name in separated}
        for table in batches:
            for name, tally in tallies.items():
                tally.add(table[name])
        possible = {name: tally.possible_marks(shares[name]) for name, tally in tallies.items()}
        self._marks |= {name: marks[0] for name, marks in possible.items() if len(marks) == 1}
        marks_in_file = set(self._marks.values())
        chosen = {}
        for name, tally in tallies.items():
            if possible[name] and (self._guess or self._kind(name)):
                chosen[name] = self._marks.get(name) or self._infer_mark(name, tally, marks_in_file)
        return {name: mark for name, mark in chosen.items() if mark}

    def _kind(self, name: str) -> str | None:
        return self._kinds.get(name) or self._kinds.get(name.casefold())

    def _infer_mark(self, name: str, tally: "_Tally", marks_in_file: set[str]) -> str | None:
        """The decimal mark of a column that fits both, judging by the other columns. None leaves it as it is."""
        if tally.has_commas and len(marks_in_file) == 1:
            return min(marks_in_file)
        if not tally.example or (not tally.has_commas and marks_in_file != {","}):
            return None
        # Even where the file's other columns have decimal commas, 1.234 is too common a decimal to read as 1234.
        raise InputError(
            f"{self._file}, column {name!r}: {tally.example!r} is ambiguous, since its separator could mark "
            "decimals or thousands. Save numbers with a decimal point and no thousands separator. "
            "If the column does not hold numbers, declare it under columns.categorical or columns.text."
        )


@dataclass
class _Tally:
    """What a column's values have shown of its decimal mark."""

    values: int = 0  # that are not empty
    strays: int = 0  # that are no number under either mark
    fitting: Counter[str] = field(default_factory=Counter)  # by mark
    has_lists: bool = False
    example: str = ""  # the first number with a separator that fits a decimal comma
    has_commas: bool = False  # whether any such number has a comma

    def add(self, values: pa.ChunkedArray) -> None:
        texts = as_texts(values)
        texts = texts.filter(pc.not_equal(texts, ""))
        fits = {mark: _fits(texts, mark) for mark in PATTERNS}
        strays = texts.filter(pc.invert(pc.or_(*fits.values())))
        self.values += len(texts)
        self.strays += len(strays)
        self.fitting.update({mark: fits[mark].true_count for mark in PATTERNS})
        self.has_lists |= len(strays) > 0 and pc.match_substring_regex(strays, LIST).true_count > 0
        if self.fitting[","] == self.fitting["."]:  # or else the column is not ambiguous
            separated = texts.filter(pc.and_(fits[","], pc.match_substring_regex(texts, "[.,]")))
            self.example = self.example or "".join(separated[:1].to_pylist())
            self.has_commas |= _holds(separated, ",")

    def possible_marks(self, stray_share: float) -> list[str]:
        """The decimal marks that fit all of the numbers. There are none if it is not a column of numbers."""
        if self.strays > stray_share * self.values or (stray_share < 1 and self.has_lists):
            return []
        return [mark for mark in PATTERNS if self.fitting[mark] == self.values - self.strays]


def _with_commas(batches: Iterable[pa.Table], shares: Mapping[str, float]) -> set[str]:
    """The columns that may hold numbers with commas. A look at their first values spares texts the full one."""
    names = _holding(batches, shares, ",")
    found = {name for name in names if shares[name] == 1}
    remaining = SAMPLE_VALUES
    for table in batches:
        for name in names - found:
            sample = as_texts(table[name][:remaining])
            if pc.or_(_fits(sample, ","), _fits(sample, ".")).true_count:
                found.add(name)
        remaining -= len(table)
        if remaining <= 0:
            break
    return found


def _holding(batches: Iterable[pa.Table], names: Collection[str], character: str) -> set[str]:
    found: set[str] = set()
    for table in batches:
        found |= {name for name in names if name not in found and _holds(table[name], character)}
    return found


def _holds(values: pa.Array | pa.ChunkedArray, character: str) -> bool:
    """A search of the bytes is many times quicker, but they may include those of nulls and of rows sliced off."""
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    in_bytes = any(character.encode() in bytes(chunk.buffers()[-1] or b"") for chunk in chunks)
    return in_bytes and bool(pc.any(pc.match_substring(values, character)).as_py())


def _fits(texts: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(texts, PATTERNS[mark])


def _rewrite(table: pa.Table, marks: Mapping[str, str]) -> pa.Table:
    if not marks:
        return table
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(columns | {name: _normalize(columns[name], mark) for name, mark in marks.items()})


def _normalize(values: pa.ChunkedArray, mark: str) -> pa.Array:
    texts = as_texts(values)
    thousands = "." if mark == "," else ","
    ungrouped = pc.replace_substring_regex(texts, rf"[{thousands} '\x{{a0}}\x{{202f}}]", "")
    return pc.if_else(_fits(texts, mark), pc.replace_substring(ungrouped, ",", "."), texts)
