"""What every request needs to know of a model's columns, worked out once."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from labelmill_serving.columns import Column, as_float32
from labelmill_serving.scorer import Scorer
from labelmill_serving.server.values import Inputs

Field = tuple[str, str, str, frozenset[type], Callable[[list[Any]], Any]]  # a plain tuple unpacks fastest


class Feeds(NamedTuple):
    arrays: dict[str, np.ndarray]  # by input, as `Scorer.run` takes them
    numbers: np.ndarray  # those of the numeric columns again, one row for each


class Layout:
    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns
        self.flat: list[Field] = [
            (column.name, column.input, column.type.datatype, column.type.json_types, column.type.clean_json)
            for column in columns
            if not column.type.shape
        ]
        self.numeric = [column.input for column in columns if column.type.holds_numbers]
        self.others = {column.input: column.type.dtype for column in columns if not column.type.holds_numbers}
        self.has_long_values = any(column.type.has_long_values for column in columns)

    def feeds(self, inputs: Inputs) -> Feeds:
        numbers = as_float32(np.array([inputs[name] for name in self.numeric], np.float64, ndmin=2))
        arrays = dict(zip(self.numeric, numbers, strict=False))
        for name, dtype in self.others.items():
            arrays[name] = np.asarray(inputs[name], dtype)
        return Feeds(arrays, numbers)


_LAYOUTS: WeakKeyDictionary[Scorer, Layout] = WeakKeyDictionary()


def layout_of(scorer: Scorer) -> Layout:
    layout = _LAYOUTS.get(scorer)
    if layout is None:
        layout = _LAYOUTS[scorer] = Layout(scorer.columns)
    return layout
