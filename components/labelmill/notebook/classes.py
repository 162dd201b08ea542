"""The classes: as the user lists them, or as the votes and the gold show them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from labelmill.config import classes as names_of
from labelmill.config.classes import MAX_CLASSES, UNNAMED, class_key, listed, place_of, plain, spelling
from labelmill.config.spellings import VoteValues
from labelmill.notebook.wording import checking
from labelmill.steps.ingest.spellings import decode, meaning_of
from labelmill.tables.arrays import as_arrow
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

ASK = "Pass the classes in order, as in classes=['ham', 'spam']; write None or -1 for no vote."


@dataclass(frozen=True)
class Classes:
    names: list[str]  # as the pipeline has them: [] for two with no names
    values: pa.Array  # as the user wrote them, so that a class 2 comes back as a number

    @classmethod
    def of(cls, given: Any) -> "Classes":
        if isinstance(given, str | set | dict) or not isinstance(given, Iterable):
            raise InputError(f"classes must be a list of names, in the order of their positions, got {given!r}.")
        values = as_arrow(list(given))
        with checking("classes"):
            names = TypeAdapter(names_of.Classes).validate_python(as_strings(values).to_pylist())
        return cls(names, values if names else pa.array([0, 1]))

    @classmethod
    def inferred(cls, columns: dict[str, pa.Array], unvoted: str) -> "Classes":
        """`columns` has every vote and gold label, under what messages call its column.

        >>> Classes.inferred({"a": pa.array(["spam", None]), "b": pa.array(["Ham", "-1"])}, "ignore").names
        ['Ham', 'spam']
        >>> [Classes.inferred({"a": pa.array(votes)}, "ignore").names for votes in ([0, 1, -1], [2, 0, 1])]
        [[], ['0', '1', '2']]
        """
        places: dict[str, str] = {}  # each spelling, and the first column that has it
        for where, cells in columns.items():
            # A rule's class counts though the rule fires on no row.
            texts = as_strings(getattr(cells, "dictionary", cells)).unique().to_pylist()
            if len(texts) > 2 * MAX_CLASSES:
                raise InputError(
                    f"{where} has {len(texts)} different values, such as {texts[0][:60]!r}, which is too many for "
                    "classes. If it is the id, pass its name as id; if it holds scores, turn them into votes."
                )
            places |= {text: where for text in texts if text not in places and plain(text) != "-1" and text}
        if all(meaning_of(text, VoteValues().vocabulary().meanings) is not None for text in places):
            return cls.of([])
        numerals = [text for text in places if plain(text).lstrip("-").replace(".", "", 1).isdecimal()]
        words = [text for text in places if text not in numerals]
        if numerals and any(map(plain, words)):
            word = next(filter(plain, words))
            raise InputError(
                f"{places[numerals[0]]} has the number {numerals[0]}, and {places[word]} has the name {word[:60]!r}, "
                f"so the classes are unclear. {ASK}"
            )
        return cls.of(_positions(numerals, places, unvoted) if numerals else _names(words, places, unvoted))

    @property
    def shown(self) -> list[str]:
        return self.names or ["0", "1"]

    def unvoted(self, given: str) -> str:
        """The argument of that name, as the steps have it."""
        if given == "ignore":
            return given
        place = place_of(given, self.shown)
        if place is None:
            known = listed(self.shown)
            raise InputError(f"unvoted must be 'ignore' or the first of the classes ({known}), got {given!r}.")
        if place:
            raise InputError(f"unvoted is {given!r}, and can only be the first class. List it first in classes.")
        return "negative"

    def read(self, cells: pa.Array, where: str, what: str, row_names: pa.Array) -> np.ndarray:
        """Each cell's class by its position, or -1. `what` is a cell called in messages."""
        meanings = VoteValues().vocabulary(self.names)
        names = f"one of the classes ({listed(self.names)})" if self.names else "0 or 1"
        has_positions = self.names and all(meanings.meanings.get(str(n)) == n for n in range(len(self.names)))
        advice = f"Expected {names}{' or its position' if has_positions else ''}, and None or -1 for none."
        column = pa.chunked_array([cells])
        return decode(column, meanings, lambda row: f"{where}, row {row_names[row].as_py()!r}", what, advice)[0]

    def restore(self, table: pa.Table) -> pa.Table:
        """With the `label` column in the user's own values."""
        labels = table["label"]
        places = pc.index_in(labels, pa.array(self.names)) if self.names else labels
        return table.set_column(table.column_names.index("label"), "label", self.values.take(places))


def _positions(numerals: list[str], places: dict[str, str], unvoted: str) -> list[int]:
    for text in numerals:
        if not plain(text).isdecimal():
            raise InputError(f"{places[text]} has the value {text}, which is no class's position. {ASK}")
    seen = {int(plain(text)) for text in numerals} | ({0} if unvoted in ("0", UNNAMED[0]) else set())
    if len(seen) <= max(seen):
        absent = next(place for place in range(len(seen) + 1) if place not in seen)
        raise InputError(
            f"the votes and the gold have the classes {listed(list(map(str, sorted(seen))))} but not {absent}, so "
            "they may be names or positions. Pass all the classes in order, as in classes=[0, 1, 2] or [1, 2, 3]."
        )
    return sorted(seen)


def _names(words: list[str], places: dict[str, str], unvoted: str) -> list[str]:
    """In alphabetical order, but for the class of the rows with no votes, which must come first."""
    for text in words:
        if not plain(text) or spelling(text) == "abstain":
            raise InputError(f"{places[text]} has the value {text!r}, which may be a class or no vote. {ASK}")
    names = {class_key(text): text for text in reversed(words)}
    ordered = [names[key] for key in sorted(names)]
    if unvoted != "ignore":
        if unvoted == UNNAMED[0] and unvoted not in names and list(names) != [UNNAMED[1]]:
            raise InputError(f"unvoted is 'negative', and the classes are {listed(ordered)}. Pass that class's name.")
        first = names.get(class_key(unvoted), unvoted)
        ordered = [first, *(name for name in ordered if name != first)]
    if len(ordered) < 2:
        raise InputError(
            f"every vote is for {ordered[0]!r}. Add a rule for another class or, if a row with no votes is of another "
            "class, pass that one's name as unvoted."
        )
    return ordered
