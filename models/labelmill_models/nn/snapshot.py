"""Nested arrays to and from the named arrays that a checkpoint holds.

A value that is an array or a number is stored under its name, and one that nests arrays under `name_0`, `name_1`
and so on. The names are therefore a stored format.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from keras import tree


def flatten(named: Mapping[str, Any]) -> dict[str, Any]:
    """
    >>> flatten({"round": 3, "state": [[1, 2], 4]})
    {'round': 3, 'state_0': 1, 'state_1': 2, 'state_2': 4}
    """
    leaves: dict[str, Any] = {}
    for name, value in named.items():
        leaves |= dict(zip(_names(name, value), tree.flatten(value), strict=True))
    return leaves


def restored(name: str, like: Any, saved: Mapping[str, np.ndarray]) -> Any:
    """The saved value of this name, with the nesting, the shapes and the types of `like`."""
    leaves = []
    for leaf_name, leaf in zip(_names(name, like), map(np.asarray, tree.flatten(like)), strict=True):
        # Release 0.1.0 saved logits without their last axis, and CVL's arrays in 64 bits.
        leaves.append(np.asarray(saved[leaf_name], leaf.dtype).reshape(leaf.shape))
    return tree.pack_sequence_as(like, leaves)


def _names(name: str, value: Any) -> list[str]:
    if not tree.is_nested(value):
        return [name]
    return [f"{name}_{place}" for place in range(len(tree.flatten(value)))]
