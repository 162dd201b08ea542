"""Turns the cells of votes and of gold into 1, 0 and -1."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from labelmill.config.spellings import VoteValues, spelling
from labelmill_serving import InputError
from labelmill_serving.columns import NUMBER, as_strings, category

Meanings = dict[str, int]
Place = Callable[[int], str]  # a row's position, as the file, the column and the row of a message


def meanings_of(values: VoteValues, classes: Sequence[str] = ()) -> Meanings:
    by_label = {-1: values.abstain, 0: values.negative, 1: values.positive}
    if classes:
        by_label = {-1: values.abstain} | {place: [str(place), spelling(name)] for place, name in enumerate(classes)}
    declared = {text: label for label, texts in by_label.items() for text in texts}
    return {_plain(text): label for text, label in declared.items()} | {"": -1} | declared


def meaning_of(text: str, meanings: Meanings) -> int | None:
    """A declared spelling comes first. Only a cell that has none is read as a number, or as a missing value.

    >>> meanings = meanings_of(VoteValues(negative=["none"]))
    >>> [meaning_of(text, meanings) for text in ("None", "N/A", "1.000000e+00", "maybe")]
    [0, -1, 1, None]
    """
    exact = spelling(text)
    return meanings[exact] if exact in meanings else meanings.get(_plain(exact))


def decode(cells: pa.ChunkedArray, meanings: Meanings, place: Place, what: str, advice: str) -> np.ndarray:
    encoded = as_strings(cells).dictionary_encode()
    which = encoded.indices.to_numpy()
    labels = []
    for position, text in enumerate(encoded.dictionary.to_pylist()):
        label = meaning_of(text, meanings)
        if label is None:
            row = int(np.argmax(which == position))
            raise InputError(f"{place(row)}: unknown {what} value {text[:60]!r}. {advice}")
        labels.append(label)
    return np.array(labels, np.int8)[which]


def describe(values: VoteValues) -> str:
    return f"{'/'.join(values.positive)} for positive, {'/'.join(values.negative)} for negative"


def _plain(text: str) -> str:
    """One spelling for a number, such as 1 for +1 and 1,0, and "" for any missing value."""
    number = text.replace(",", ".")
    return category(float(number) if re.fullmatch(NUMBER, number) else text).lower()
