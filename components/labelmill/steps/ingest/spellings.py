"""Turns the cells of votes and of gold into classes' positions, and -1 for none."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from labelmill.config.classes import class_key, listed, plain, spelling
from labelmill.config.spellings import Meanings, Vocabulary, VoteValues
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

Place = Callable[[int], str]  # a row's position, as the file, the column and the row of a message
THIRD_CLASS = "If it is a class's name, or a third class, list all the classes in data.classes."


def meaning_of(text: str, meanings: Meanings) -> int | None:
    """A declared spelling comes first. Only a cell that has none is read as a number, or as a missing value.

    >>> meanings = VoteValues(negative=["none"]).vocabulary().meanings
    >>> [meaning_of(text, meanings) for text in ("None", "N/A", "1.000000e+00", "maybe")]
    [0, -1, 1, None]
    """
    exact = spelling(text)
    return meanings[exact] if exact in meanings else meanings.get(plain(exact))


def decode(
    cells: pa.ChunkedArray, vocabulary: Vocabulary, place: Place, what: str, advice: str
) -> tuple[np.ndarray, bool]:
    """Each cell's class, and whether any of them depends on the order of the classes."""
    is_plain = pa.types.is_integer(cells.type) or cells.type == pa.large_string()  # so only distinct ones are printed
    encoded = (cells.combine_chunks() if is_plain else as_strings(cells)).dictionary_encode(null_encoding="encode")
    which = encoded.indices.to_numpy()
    labels = []
    by_position = False
    for position, text in enumerate(as_strings(encoded.dictionary).to_pylist()):
        label = meaning_of(text, vocabulary.meanings)
        if label is None:
            row = int(np.argmax(which == position))
            raise InputError(f"{place(row)}: unknown {what} value {text[:60]!r}. {advice}")
        labels.append(label)
        by_position |= label >= 0 and class_key(text) not in vocabulary.by_name
    return np.array(labels, np.int8)[which], by_position


def describe(values: VoteValues) -> str:
    return f"{'/'.join(values.positive)} for positive, {'/'.join(values.negative)} for negative"


def describe_classes(classes: Sequence[str], meanings: Meanings) -> str:
    names = f"a name in data.classes ({listed(classes)})"
    if all(meanings.get(str(place)) == place for place in range(len(classes))):
        return f"{names} or its position, from 0 to {len(classes) - 1}"
    return f"{names} or a declared spelling (positions would be ambiguous beside these, so they are not read)"
