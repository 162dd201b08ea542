"""The `features` argument: its columns, their declared kinds, and what names its rows."""

import difflib
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config.schema import Columns
from labelmill.tables.arrays import as_arrow
from labelmill.tables.frames import Frame, column_name
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS, as_strings, infer_kind
from labelmill_serving.columns.kinds import FALLBACK

DEFAULT_ID = "id"


@dataclass(frozen=True, kw_only=True)
class Features:
    frame: Frame
    table: pa.Table  # as a file would be read: with the id and the ignored columns, which rules may use
    id: str | None  # a column's name, or that of pandas' index
    columns: Columns

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def of(cls, given: Any, id: Any, columns: Columns, notes: list[str]) -> "Features":
        frame = Frame.of(given, "features")
        if not len(frame):
            raise InputError("features is empty: it needs rows, and at least one column.")
        id_name = DEFAULT_ID if id in (None, tables.ROW_NUMBER) else column_name(id)
        kinds = dict.fromkeys(columns.ignore, FALLBACK) | columns.kinds()
        known = [id_name, *columns.named()]
        table = tables.respell(frame.read([id_name], kinds, guess_numbers=True), columns.named())
        table = tables.without_index(table, known)
        has_id = ids_of(frame, id_name) is not None
        if id not in (None, tables.ROW_NUMBER) and not has_id:
            raise _no_such_column("id", id_name, table)
        for name in columns.named():
            if name not in table.column_names:
                raise _no_such_column("columns", name, table)
        for name in frame.table.column_names:
            stem = name.strip().casefold()
            if not any(
                kept.casefold() == stem or kept.casefold().startswith(f"{stem}.") for kept in table.column_names
            ):
                notes.append(f"Column {name!r} is taken for saved row numbers, and left out. To use it, rename it.")
        id_name = tables.find_column(table, id_name) or id_name
        return cls(frame=frame, table=table, id=id_name if has_id else None, columns=_with_categories(columns, frame))

    @property
    def ids(self) -> pa.Array | pa.ChunkedArray | None:
        return ids_of(self.frame, self.id)

    @property
    def row_names(self) -> pa.Array:
        """What messages call the rows: their ids, or else their labels in the index, or else their positions."""
        if self.ids is not None:
            return as_strings(self.ids)
        return as_strings(as_arrow(range(len(self)) if self.frame.index is None else self.frame.index))

    def inputs(self, answers: dict[str, pa.Array], notes: list[str]) -> pa.Table:
        """The columns to learn from. One that is named as one of `answers` and repeats it would give them away."""
        names = [name for name in self.table.column_names if name != self.id and name not in self.columns.ignore]
        undeclared = (set(names) - set(self.columns.kinds())) | _categories(self.frame)
        for name in [name for name in names if name in answers and name in undeclared]:
            given = as_strings(answers[name])
            is_same = pc.equal(as_strings(self.table[name]), given).filter(pc.not_equal(given, ""))
            if pc.all(is_same).as_py():
                names.remove(name)
                notes.append(f"Column {name!r} holds votes or gold that were passed too, so it is not a feature.")
        if not any(name in self.columns.kinds() or infer_kind(self.table[name]) for name in names):
            raise InputError("features has no column with values to learn from, besides its id and those left out.")
        return self.table.select(names)

    def declared_among(self, names: list[str]) -> Columns:
        """What `columns` says of these columns alone."""
        kept = set(names)
        lists = {key: [name for name in getattr(self.columns, key) if name in kept] for key in [*KINDS, "ignore"]}
        return self.columns.model_copy(update=lists)


def ids_of(frame: Frame, name: str | None) -> pa.Array | pa.ChunkedArray | None:
    """The column of this name, or the level of pandas' index."""
    if name is None:
        return None
    if column := tables.find_column(frame.table, name):
        return frame.table.column(frame.table.column_names.index(column))
    for level, label in enumerate([] if frame.index is None else frame.index.names):
        if label is not None and column_name(label).casefold() == name.casefold():
            return as_arrow(frame.index.get_level_values(level))
    return None


def _with_categories(columns: Columns, frame: Frame) -> Columns:
    """A Categorical declares its column, so that 1 and 2 are not numbers there, and "None" is not a gap."""
    further = sorted(_categories(frame) - set(columns.named()))
    return columns.model_copy(update={FALLBACK: [*getattr(columns, FALLBACK), *further]})


def _categories(frame: Frame) -> set[str]:
    """Texts are often stored as categories only to save memory."""
    names = set()
    for name, values in zip(frame.table.column_names, frame.table.columns, strict=True):
        if pa.types.is_dictionary(values.type) and not pa.types.is_boolean(values.type.value_type):
            kind = infer_kind(values.cast(values.type.value_type))
            if kind and not KINDS[kind].has_long_values:
                names.add(name.strip())
    return names


def _no_such_column(argument: str, name: str, table: pa.Table) -> InputError:
    close = difflib.get_close_matches(name, table.column_names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"It has {', '.join(map(repr, table.column_names[:20]))}."
    return InputError(f"{argument} names the column {name!r}, and features has no such column. {advice}")
