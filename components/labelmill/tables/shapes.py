"""Parsed JSON values as Arrow arrays."""

import json
from typing import Any

import pyarrow as pa

MAX_FIELDS = 1000  # an object with more keys than this, over all rows, has data for keys
MAX_DEPTH = 16


class Shape:
    """What a column's values have in common. Arrays become lists, objects structs, and a mix JSON text.

    Numbers arrive as numeral strings and stay so.

    >>> shape = Shape()
    >>> shape.add([["1", "2"], None])
    >>> shape.array([["1", "2"], None]).to_pylist()
    [['1', '2'], None]
    >>> shape.add(["none"])
    >>> shape.array([["1", "2"], "none"]).to_pylist()
    ['["1", "2"]', 'none']
    """

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._types: set[type] = set()  # of the values that are not null
        self._fields: dict[str, Shape] = {}
        self._members: Shape | None = None

    def add(self, values: list[Any]) -> None:
        self._types |= set(map(type, values)) - {type(None)}
        if self._depth == MAX_DEPTH:
            self._types.add(str)
        if self._types == {list}:
            self._members = self._members or Shape(self._depth + 1)
            self._members.add([member for value in values if value for member in value])
        elif self._types == {dict}:
            objects = [value for value in values if value]
            keys = dict.fromkeys(key for value in objects for key in value)
            if len(keys.keys() | self._fields.keys()) > MAX_FIELDS:
                self._types.add(str)
                return
            for key in keys:
                self._fields.setdefault(key, Shape(self._depth + 1)).add([value.get(key) for value in objects])

    def expect(self, path: list[str]) -> None:
        """Give an object, or a value that is always null, the field at `path`."""
        fields = {key.casefold(): shape for key, shape in self._fields.items()}
        if not path or self._types - {dict} or ".".join(path).casefold() in fields:
            return
        self._types.add(dict)
        field = fields.get(path[0].casefold()) or self._fields.setdefault(path[0], Shape(self._depth + 1))
        field.expect(path[1:])

    def array(self, values: list[Any]) -> pa.Array:
        if self._types == {list} and self._members:
            members = self._members.array([member for value in values if value for member in value])
            offsets = [0]
            for value in values:
                offsets.append(offsets[-1] + len(value or ()))
            return pa.ListArray.from_arrays(offsets, members, mask=_nulls(values))
        if self._types == {dict} and self._fields:
            fields = [shape.array([(value or {}).get(key) for value in values]) for key, shape in self._fields.items()]
            return pa.StructArray.from_arrays(fields, names=list(self._fields), mask=_nulls(values))
        if self._depth and not self._types:
            return pa.nulls(len(values))
        if self._types - {str}:
            values = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
        return pa.array(values, pa.large_string())


def _nulls(values: list[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())
