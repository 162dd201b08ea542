"""The forms in which rules read a column. The whole column settles a form, which is then kept a piece at a time."""

import contextlib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.store.heads import head_of
from labelmill.store.spill import Spill
from labelmill.tables.numbers import NumberReader
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS, Kind, as_strings, as_texts, infer_kind
from labelmill_serving.columns.printing import Values, decoded, whole
from labelmill_serving.columns.values import normalised

EXACT_FLOATS = 2**53
# What pandas reads as missing. A text such as "?" or "none" is still a text to a function that was written for it.
PANDAS_MISSING = ["", "#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"]
PLAIN_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?$"


class Parts:
    """One array for each piece of the rows. They have one type."""

    def __init__(self, arrays: Iterable[Values], spill: Spill) -> None:
        self._spill = spill
        self._stored = []
        self.sizes = []
        for values in arrays:
            self._stored.append(spill.put(pa.table({"values": whole(values)})))
            self.sizes.append(len(values))
        self.type = values.type

    def __getitem__(self, piece: int) -> pa.Array:
        column = self._stored[piece].read()[0]
        return column.chunk(0) if column.num_chunks == 1 else whole(column)

    def __iter__(self) -> Iterator[pa.Array]:
        return (self[piece] for piece in range(len(self._stored)))

    def map(self, function: Callable[[pa.Array], Values]) -> "Parts":
        return Parts(map(function, self), self._spill)


class Texts(NamedTuple):
    """A piece's distinct texts, so that each is searched once."""

    distinct: pa.Array
    which: np.ndarray  # each row's place in `distinct`, or -1 for a missing value


class Forms:
    """Each form is worked out once. The arguments are as `Columns` takes them."""

    def __init__(
        self,
        read: Callable[[str], Iterable[Values]],
        kinds: Mapping[str, Kind],
        declared: Collection[str],
        where: str,
        spill: Spill,
    ) -> None:
        self._read = read
        self._kinds = kinds
        self._declared = declared
        self._where = where
        self._spill = spill
        self._known: dict[tuple[str, str], Parts] = {}

    def texts(self, name: str, folded: bool, piece: int) -> Texts:
        encoded = self._once("encoded", name, self._encoded)[piece]
        distinct = self._once("folded", name, self._folded)[piece] if folded else encoded.dictionary
        return Texts(distinct, encoded.indices.fill_null(-1).to_numpy())

    def typed(self, name: str) -> Parts:
        return self._once("typed", name, self._by_kind)

    def typed_unless_guessed(self, name: str) -> Parts:
        if name in self._kinds or self._raw(name).type != pa.large_string():
            return self.typed(name)
        return self._once("text", name, lambda name: self._raw(name).map(KINDS["text"].clean))

    def for_python(self, name: str) -> Parts:
        return self._once("python", name, self._as_in_pandas)

    def _once(self, form: str, name: str, work: Callable[[str], Parts]) -> Parts:
        if (form, name) not in self._known:
            self._known[form, name] = work(name)
        return self._known[form, name]

    def _raw(self, name: str) -> Parts:
        return self._once("raw", name, lambda name: Parts(map(_plain, self._read(name)), self._spill))

    def _is_as_written(self, name: str) -> bool:
        return name in self._declared and KINDS[self._kinds[name]].has_categories

    def _encoded(self, name: str) -> Parts:
        def encode(values: pa.Array) -> pa.DictionaryArray:
            encoded = _strings(values).fill_null("").dictionary_encode()
            distinct = encoded.dictionary
            present = as_strings(distinct) if self._is_as_written(name) else as_texts(distinct)
            which = pc.if_else(pc.equal(present, "").take(encoded.indices), None, encoded.indices)
            return pa.DictionaryArray.from_arrays(which, normalised(distinct, "NFC"))

        return self._raw(name).map(encode)

    def _folded(self, name: str) -> Parts:
        encoded = self._once("encoded", name, self._encoded)
        return encoded.map(lambda part: pa.array(list(map(fold, part.dictionary.to_pylist())), pa.large_string()))

    def _as_in_pandas(self, name: str) -> Parts:
        raw = self._raw(name)
        if pa.types.is_nested(raw.type):
            return raw
        values = self.typed(name)
        if values.type == pa.large_string():
            if not _all_match(values, PLAIN_NUMBER) or self._kinds.get(name) == "text":
                missing = pa.array([""] if self._is_as_written(name) else PANDAS_MISSING, pa.large_string())
                return raw.map(lambda part: _without(_strings(part), missing))
            values = _numbers(values)
        if not pa.types.is_floating(values.type) and not pa.types.is_integer(values.type):
            return values
        if any(part.null_count for part in values):
            return values.map(lambda part: part.cast(pa.float64(), safe=False).fill_null(np.nan))
        with contextlib.suppress(pa.ArrowInvalid):  # some have a fraction
            return values if pa.types.is_floating(raw.type) else values.map(lambda part: part.cast(pa.int64()))
        return values

    def _by_kind(self, name: str) -> Parts:
        values = self._raw(name)
        kind = self._kinds.get(name)
        if kind is None:  # such as an ignored column, whose decimal commas the reader has left alone
            values = self._with_decimal_points(name, values)
            kind = infer_kind(head_of(values))
        if kind is None:
            return values.map(lambda part: pa.nulls(len(part)))
        if kind == "numeric":
            return _numbers(values)
        if kind == "text":
            return values.map(lambda part: _without(normalised(as_texts(part), "NFC"), pa.array([""])))
        width = KINDS[kind].width_of(head_of(values)) if KINDS[kind].holds_lists else None
        cleaned = values.map(KINDS[kind].variant(name in self._declared, width).clean)
        if kind == "time":
            return cleaned.map(lambda part: part.cast(pa.timestamp("s")))
        if cleaned.type == pa.large_string() and _all_match(cleaned, "(?i)^(true|false)$"):
            return cleaned.map(lambda part: part.cast(pa.bool_()))
        return cleaned

    def _with_decimal_points(self, name: str, values: Parts) -> Parts:
        if values.type != pa.large_string():
            return values
        reader = NumberReader(self._where, keys=[], kinds={}, guess=True)
        tables = reader.read_batches((pa.table({name: part}) for part in values), guessable=[name], typed=False)
        with contextlib.suppress(InputError):  # 1,234 is ambiguous, and stays text
            return Parts((table[name] for table in tables), self._spill)
        return values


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


def _plain(values: Values) -> pa.Array:
    values = whole(decoded(values))
    return values.cast(pa.large_string()) if pa.types.is_string(values.type) else values


def _strings(values: pa.Array) -> pa.Array:
    return values if values.type == pa.large_string() else as_strings(values)


def _without(strings: pa.Array, missing: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(strings, missing), None, strings)


def _all_match(strings: Parts, pattern: str) -> bool:
    """Nulls are passed over, but there must be something else."""
    matches = (pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in strings)
    known = (match for match in matches if match is not None)
    return next(known, False) and all(known)


def _numbers(values: Parts) -> Parts:
    if pa.types.is_float32(values.type):  # 0.1 must not become 0.10000000149
        values = values.map(as_strings)
    numbers = values.map(KINDS["numeric"].clean)
    if any((pc.max(pc.abs(part)).as_py() or 0) >= EXACT_FLOATS for part in numbers):
        with contextlib.suppress(pa.ArrowInvalid):  # they are not long ids
            return values.map(_whole_numbers)
    return numbers


def _whole_numbers(values: pa.Array) -> pa.Array:
    is_number = KINDS["numeric"].clean(values).is_valid()
    return pc.if_else(is_number, as_strings(values), None).cast(pa.int64())
