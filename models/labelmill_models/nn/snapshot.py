"""Dataclasses to and from the named arrays that a checkpoint holds.

A field that is an array or a number is stored under its name, and one that nests arrays under `name_0`, `name_1`
and so on. The fields' names are therefore a stored format, and must differ between the records of one fit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import tree


def snapshot(records: Sequence[Any]) -> dict[str, np.ndarray]:
    arrays = {}
    for record in records:
        for field, value in vars(record).items():
            for name, leaf in zip(_names(field, value), tree.flatten(value), strict=True):
                arrays[name] = np.asarray(leaf)
    return arrays


def restore(records: Sequence[Any], arrays: dict[str, np.ndarray]) -> None:
    """Set every field of `records` from a snapshot of records like them."""
    for record in records:
        for field, value in vars(record).items():
            # Release 0.1.0 saved logits without their last axis.
            shapes = map(np.shape, tree.flatten(value))
            leaves = [arrays[name].reshape(shape) for name, shape in zip(_names(field, value), shapes, strict=True)]
            setattr(record, field, tree.pack_sequence_as(value, leaves))


def _names(field: str, value: Any) -> list[str]:
    if not tree.is_nested(value):
        return [field]
    return [f"{field}_{place}" for place in range(len(tree.flatten(value)))]
