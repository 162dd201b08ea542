"""A table's raw columns, in the form that each kind of rule reads them. Each form is worked out once."""

import contextlib
import difflib
import functools
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.tables.numbers import NumberReader
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS, Kind, as_strings, as_texts, infer_kind
from labelmill_serving.columns.printing import decoded, whole
from labelmill_serving.columns.values import normalised

EXACT_FLOATS = 2**53
# What pandas reads as missing. A text such as "?" or "none" is still a text to a function that was written for it.
PANDAS_MISSING = ["", "#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"]
PLAIN_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?$"


class RuleError(InputError):
    """A rule could not be applied."""


class MissingColumnError(RuleError):
    """A rule reads a column that the table lacks."""

    def __init__(self, rule: str, column: str, columns: "Columns", place: str = "") -> None:
        close = difflib.get_close_matches(column, columns.names, n=1)
        advice = (
            f"Did you mean {close[0]!r}?" if close else f"Its columns are {', '.join(map(repr, columns.names[:20]))}."
        )
        super().__init__(
            f"the rule {rule!r} reads the column {column!r}{place}, and {columns.where} has no such column. {advice}"
        )
        self.column = column


class Texts(NamedTuple):
    """A column's distinct texts, so that each is searched once."""

    distinct: pa.Array
    which: np.ndarray  # each row's place in `distinct`, or -1 for a missing value


class Columns:
    """`read` gives a column's raw values by its name. `where` names the rows in messages.

    `kinds` has the kinds that are known, and the categories of the `declared` columns stay as they are written.
    """

    def __init__(
        self,
        names: Sequence[str],
        read: Callable[[str], pa.Array | pa.ChunkedArray],
        *,
        ids: pa.Array | pa.ChunkedArray,
        kinds: Mapping[str, Kind],
        declared: Collection[str],
        where: str,
    ) -> None:
        self.names = list(names)
        self.ids = ids
        self.where = where
        self._read = read
        self._kinds = kinds
        self._declared = declared
        self._by_folded_name = {name.casefold(): name for name in self.names}
        self._raw: dict[str, pa.Array] = {}
        self._texts: dict[tuple[str, bool], Texts] = {}
        self._typed: dict[str, pa.Array] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, name: str) -> str | None:
        """The column as the table spells it. Case is ignored, as it is in files' headers."""
        return name if name in self.names else self._by_folded_name.get(name.casefold())

    def row(self, position: int) -> str:
        """A row, as messages name it."""
        return f"the row with id {self.ids[position].as_py()!r} of {self.where}"

    def texts(self, name: str, folded: bool = False) -> Texts:
        """The column as NFC strings, or as `fold` gives them."""
        if (name, folded) not in self._texts:
            self._texts[name, folded] = self._folded(name) if folded else self._as_written(name)
        return self._texts[name, folded]

    def typed(self, name: str) -> pa.Array:
        """The column in one type for its kind, whatever the file's format: doubles, UTC times, strings or booleans."""
        if name not in self._typed:
            self._typed[name] = self._by_kind(name)
        return self._typed[name]

    def for_python(self, name: str) -> pa.Array:
        """The column much as pandas would give it: whole numbers with no gap are integers, and a gap is NaN."""
        raw = self._raw_values(name)
        if pa.types.is_nested(raw.type):
            return raw
        values = self.typed(name)
        if values.type == pa.large_string():
            if not _all_match(values, PLAIN_NUMBER) or self._kinds.get(name) == "text":
                return self._strings_for_python(name)
            values = _numbers(values)
        if not pa.types.is_floating(values.type) and not pa.types.is_integer(values.type):
            return values
        if values.null_count:
            return values.cast(pa.float64(), safe=False).fill_null(np.nan)
        with contextlib.suppress(pa.ArrowInvalid):  # some have a fraction
            return values if pa.types.is_floating(raw.type) else values.cast(pa.int64())
        return values

    @functools.cached_property
    def python_table(self) -> pa.Table:
        return pa.table({name: self.for_python(name) for name in self.names})

    def _raw_values(self, name: str) -> pa.Array:
        if name not in self._raw:
            values = whole(decoded(self._read(name)))
            self._raw[name] = values.cast(pa.large_string()) if pa.types.is_string(values.type) else values
        return self._raw[name]

    def _strings(self, name: str) -> pa.Array:
        raw = self._raw_values(name)
        return raw if raw.type == pa.large_string() else as_strings(raw)

    def _is_as_written(self, name: str) -> bool:
        return name in self._declared and KINDS[self._kinds[name]].has_categories

    def _as_written(self, name: str) -> Texts:
        encoded = self._strings(name).fill_null("").dictionary_encode()
        distinct = encoded.dictionary
        present = as_strings(distinct) if self._is_as_written(name) else as_texts(distinct)
        is_missing = pc.equal(present, "").to_numpy(zero_copy_only=False)
        which = encoded.indices.to_numpy()
        return Texts(normalised(distinct, "NFC"), np.where(is_missing[which], -1, which))

    def _folded(self, name: str) -> Texts:
        texts = self.texts(name)
        return texts._replace(distinct=pa.array(list(map(fold, texts.distinct.to_pylist())), pa.large_string()))

    def _strings_for_python(self, name: str) -> pa.Array:
        strings = self._strings(name)
        missing = [""] if self._is_as_written(name) else PANDAS_MISSING
        return pc.if_else(pc.is_in(strings, pa.array(missing, strings.type)), None, strings)

    def _by_kind(self, name: str) -> pa.Array:
        values = self._raw_values(name)
        kind = self._kinds.get(name)
        if kind is None:  # such as an ignored column, whose decimal commas the reader has left alone
            reader = NumberReader(self.where, keys=[], kinds={}, guess=True)
            values = whole(reader.read(pa.table({name: values}), guessable=[name], typed=False)[name])
            kind = infer_kind(values)
        if kind is None:
            return pa.nulls(len(values))
        if kind == "numeric":
            return _numbers(values)
        if kind == "text":
            texts = normalised(as_texts(values), "NFC")
            return pc.if_else(pc.equal(texts, ""), None, texts)
        cleaned = KINDS[kind].variant(name in self._declared).clean(values)
        if kind == "time":
            return cleaned.cast(pa.timestamp("s"))
        if cleaned.type == pa.large_string() and _all_match(cleaned, "(?i)^(true|false)$"):
            return cleaned.cast(pa.bool_())
        return cleaned


def fold(text: str) -> str:
    """The form in which words are compared.

    >>> fold("STRASSE") == fold("Straße"), fold("İZMİR")
    (True, 'izmir')
    """
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFD", text).casefold()
    folded = folded.replace("i\N{COMBINING DOT ABOVE}", "i").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return unicodedata.normalize("NFC", folded)


def _all_match(strings: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(strings, pattern)).as_py())


def _numbers(values: pa.Array) -> pa.Array:
    if pa.types.is_float32(values.type):  # 0.1 must not become 0.10000000149
        values = as_strings(values)
    numbers = KINDS["numeric"].clean(values)
    if (pc.max(pc.abs(numbers)).as_py() or 0) >= EXACT_FLOATS:
        with contextlib.suppress(pa.ArrowInvalid):  # they are not long ids
            return pc.if_else(numbers.is_valid(), as_strings(values), None).cast(pa.int64())
    return numbers
