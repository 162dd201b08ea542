"""Any Arrow column as strings. A value has one printed form, whatever its unit, scale or width."""

import decimal
import re
import uuid
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

Values: TypeAlias = pa.Array | pa.ChunkedArray

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_BARE_IN_JSON = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|true|false")
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def as_strings(values: Values) -> pa.Array:
    """Any column as trimmed strings, with "" for null.

    Numbers have no trailing zeros, durations are seconds, times are ISO 8601, and lists, structs and maps are JSON.
    Bytes are the text that they hold in UTF-8, or else hexadecimal.

    >>> as_strings(pa.array([1e15, 0.5, None])).to_pylist()
    ['1000000000000000', '0.5', '']
    >>> as_strings(pa.array([decimal.Decimal("12.000"), decimal.Decimal("0E-9")])).to_pylist()
    ['12', '0']
    >>> as_strings(pa.array([{"tags": ["a", "b"], "n": 1.0}])).to_pylist()
    ['{"n": 1, "tags": ["a", "b"]}']
    """
    return whole(pc.utf8_trim_whitespace(_printed(values)).fill_null(""))


def whole(values: Values) -> pa.Array:
    """The values as one array."""
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def decoded(values: Values) -> Values:
    """The values themselves, out of a dictionary or an extension type. UUIDs become text."""
    if pa.types.is_dictionary(values.type):
        return decoded(whole(values).dictionary_decode())
    if isinstance(values.type, pa.UuidType):
        return _strings(value and str(uuid.UUID(bytes=value)) for value in whole(values).storage.to_pylist())
    if isinstance(values.type, pa.BaseExtensionType):
        return decoded(whole(values).storage)
    return values


def is_list(values: Values) -> bool:
    return isinstance(values.type, _LISTS) and not pa.types.is_map(values.type)


def list_parts(lists: Values) -> tuple[pa.Array, np.ndarray]:
    """All the lists' members end to end, and each list's length. A null list has none."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy(zero_copy_only=False)
    return whole(pc.list_flatten(lists)), lengths.astype(np.int64)


def split_by(members: list, lengths: np.ndarray) -> list[list]:
    """The lists that `list_parts` took apart."""
    ends = np.cumsum(lengths).tolist()
    return [members[end - length : end] for end, length in zip(ends, lengths.tolist(), strict=True)]


def seconds_of(durations: Values) -> pa.Array:
    counts = durations.cast(pa.int64()).cast(pa.float64(), safe=False)
    return pc.divide(counts, float(PER_SECOND[durations.type.unit]))


def json_text(value: object) -> str:
    """A parsed JSON value, printed as a list's member or a struct's field is.

    >>> json_text({"b": [1.0, "2", "x"], "a": None})
    '{"b": [1, 2, "x"]}'
    """
    if isinstance(value, list):
        return _json_array(map(json_text, value))
    if isinstance(value, dict):
        return _json_object((key, json_text(field)) for key, field in value.items())
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return _json_scalar(value) if isinstance(value, str) else orjson.dumps(value).decode()


def json_strings(values: list[Any]) -> pa.Array:
    """Parsed JSON values as the strings that a JSON file is read as.

    >>> json_strings([1.0, True, None, "a", ["b"]]).to_pylist()
    ['1.0', 'true', None, 'a', '["b"]']
    """
    return _strings(map(json_string, values))


def json_string(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return repr(value) if isinstance(value, float) else json_text(value)


def _printed(values: Values) -> Values:
    """Large strings, with the nulls kept."""
    values = decoded(values)
    kind = values.type
    if pa.types.is_floating(kind):
        return _floats(values.cast(pa.float32()) if pa.types.is_float16(kind) else values)
    if pa.types.is_decimal(kind):
        return _decimals(whole(values))
    if pa.types.is_duration(kind):
        return _floats(seconds_of(values))
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return _times(values)
    if pa.types.is_nested(kind):
        return _strings(_nested(whole(values)))
    try:
        return values.cast(pa.large_string())
    except pa.ArrowInvalid:  # bytes that are not UTF-8
        return _strings(map(_bytes, values.to_pylist()))


def _strings(texts: Iterable[str | None]) -> pa.Array:
    return pa.array(list(texts), pa.large_string())


def _floats(values: Values) -> Values:
    """Arrow would print 1e+15 for a whole number."""
    is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
    integers = pc.if_else(is_whole, values, None).cast(pa.int64(), safe=False)
    others = pc.if_else(pc.is_nan(values), None, values)
    return pc.coalesce(integers.cast(pa.large_string()), others.cast(pa.large_string()))


def _decimals(values: pa.Array) -> pa.Array:
    texts = values.cast(pa.large_string())
    has_exponent = pc.match_substring(texts, "E").fill_null(False)
    in_full = _strings(f"{decimal.Decimal(text):f}" for text in texts.filter(has_exponent).to_pylist())
    return _without_trailing_zeros(pc.replace_with_mask(texts, has_exponent, in_full))


def _times(values: Values) -> Values:
    """A timestamp keeps its zone's offset, and so its date."""
    texts = pc.replace_substring(values.cast(pa.large_string()), " ", "T")
    texts = pc.replace_substring_regex(texts, r"([+-]\d\d)(\d\d)$", r"\1:\2")
    texts = pc.replace_substring_regex(texts, r"\+00:00$", "Z")
    return _without_trailing_zeros(texts)


def _without_trailing_zeros(texts: Values) -> Values:
    return pc.replace_substring_regex(texts, r"(?:\.0+|(\.\d*[1-9])0+)($|[Z+-])", r"\1\2")


def _bytes(value: bytes | None) -> str | None:
    if value is None:
        return None
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


def _nested(values: pa.Array) -> list[str | None]:
    """Each list, struct or map as JSON."""
    if pa.types.is_union(values.type):
        return [None if value is None else str(value) for value in values.to_pylist()]
    if pa.types.is_struct(values.type):
        names = [field.name for field in values.type]
        fields = [_as_json(field) for field in values.flatten()]
        texts = [_json_object(zip(names, (field[row] for field in fields), strict=True)) for row in range(len(values))]
    elif pa.types.is_map(values.type):
        entry = pa.struct([values.type.key_field, values.type.item_field])
        entries, lengths = list_parts(values.cast(pa.list_(entry)))
        keys, items = entries.flatten()
        pairs = list(zip(as_strings(keys).to_pylist(), _as_json(items), strict=True))
        texts = [_json_object(row) for row in split_by(pairs, lengths)]
    else:
        members, lengths = list_parts(values)
        texts = [_json_array(row) for row in split_by(_as_json(members), lengths)]
    return [text if is_valid else None for text, is_valid in zip(texts, values.is_valid().to_pylist(), strict=True)]


def _as_json(values: pa.Array) -> list[str]:
    values = decoded(values)
    texts = _printed(values).to_pylist()
    if pa.types.is_nested(values.type):
        return [text or "null" for text in texts]
    return ["null" if text is None else _json_scalar(text) for text in texts]


def _json_scalar(text: str) -> str:
    """A numeral is bare, since JSON files' numbers are read as strings."""
    return text if _BARE_IN_JSON.fullmatch(text) else orjson.dumps(text).decode()


def _json_array(members: Iterable[str]) -> str:
    return "[" + ", ".join(members) + "]"


def _json_object(fields: Iterable[tuple[str, str]]) -> str:
    """A null field is left out, since a struct cannot tell it from an absent one."""
    pairs = [f"{orjson.dumps(key).decode()}: {text}" for key, text in sorted(fields) if text != "null"]
    return "{" + ", ".join(pairs) + "}"
