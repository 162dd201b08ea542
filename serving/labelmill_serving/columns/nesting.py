"""Finds a column such as `meta.n` inside a column `meta` of structs, maps or JSON objects."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.printing import Values, as_strings, decoded, json_strings, whole


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a holder's and a field's.

    >>> list(splits("a.b.c"))
    [('a', 'b.c'), ('a.b', 'c')]
    """
    for place, character in enumerate(name):
        if character == ".":
            yield name[:place], name[place + 1 :]


def find_column(columns: Mapping[str, Values], name: str) -> Values | None:
    """The column's values, or None if nothing holds it. A field that its holder lacks is missing.

    >>> find_column({"meta": pa.array([{"n": 1}, None])}, "meta.n").to_pylist()
    [1, None]
    """
    if name in columns:
        return columns[name]
    for holder, field in splits(name):
        if holder in columns and (found := _field_of_column(decoded(columns[holder]), field)) is not None:
            return found
    return None


def find_value(row: Mapping[str, Any], name: str) -> Any:
    """As `find_column`, for one JSON object. Raises `KeyError` if nothing holds the value.

    >>> [find_value({"meta": {"n": 1}}, name) for name in ("meta.n", "meta.other")]
    [1, None]
    """
    if name in row:
        return row[name]
    for holder, field in splits(name):
        if holder in row and (fields := _as_object(row[holder])) is not None:
            return _field_of_object(fields, field)
    raise KeyError(name)


def _field_of_column(values: Values, field: str) -> Values | None:
    if pa.types.is_struct(values.type):
        fields = dict(zip((own.name for own in values.type), whole(values).flatten(), strict=True))
        found = find_column(fields, field)
        return pa.nulls(len(values)) if found is None else found
    if pa.types.is_map(values.type) and values.type.key_type == pa.string() and "." not in field:
        return pc.map_lookup(values, pa.scalar(field), "last")
    cells = []
    for text in as_strings(values).to_pylist():
        parsed = _as_object(text)
        if parsed is None:
            return None
        cells.append(_field_of_object(parsed, field))
    return json_strings(cells)


def _field_of_object(fields: Mapping[str, Any], field: str) -> Any:
    try:
        return find_value(fields, field)
    except KeyError:
        return None


def _as_object(value: object) -> dict[str, Any] | None:
    """The fields of an object, parsed or printed. A missing value has none, and anything else gives None."""
    if value is None or value == "":
        return {}
    if isinstance(value, str):
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            return None
    return value if isinstance(value, dict) else None
