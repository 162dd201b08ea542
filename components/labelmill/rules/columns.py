"""A table's raw columns, as rules read them."""

import copy
import difflib
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Self

import pyarrow as pa

from labelmill.rules.forms import Forms, Parts, Texts
from labelmill.store.pieces import cut, joined
from labelmill.store.spill import Spill
from labelmill_serving import InputError
from labelmill_serving.columns import Kind
from labelmill_serving.columns.printing import Values

Column = Values | Iterator[Values]  # whole, or in parts of any sizes


class RuleError(InputError):
    """A rule could not be applied."""


class MissingColumnError(RuleError):
    """A rule reads a column that the table lacks."""

    def __init__(self, rule: str, column: str, columns: "Columns", place: str = "") -> None:
        close = difflib.get_close_matches(column, columns.names, n=1)
        advice = (
            f"Did you mean {close[0]!r}?" if close else f"Its columns are {', '.join(map(repr, columns.names[:20]))}."
        )
        super().__init__(
            f"the rule {rule!r} reads the column {column!r}{place}, and {columns.where} has no such column. {advice}"
        )
        self.column = column


class Columns:
    """`read` gives a column's raw values by its name, but for `id_name`. `where` names the rows in messages.

    `kinds` has the kinds that are known, and the categories of the `declared` columns stay as they are written.
    Where the columns come in parts they wait in `spill`, and their values are to be had from `pieces` alone.
    """

    def __init__(
        self,
        names: Sequence[str],
        read: Callable[[str], Column],
        *,
        ids: Column,
        kinds: Mapping[str, Kind],
        declared: Collection[str],
        where: str,
        id_name: str | None = None,
        spill: Spill | None = None,
    ) -> None:
        spill = spill or Spill(None)
        id_parts = Parts((table[0] for table in joined(_tables(ids))) if isinstance(ids, Iterator) else [ids], spill)

        def read_parts(name: str) -> Iterable[Values]:
            if name == id_name:
                return id_parts
            values = read(name)
            if isinstance(values, Iterator):
                return (table[0] for table in cut(_tables(values), id_parts.sizes))
            return [values]

        self.names = list(names)
        self.where = where
        self._ids = id_parts
        self._forms = Forms(read_parts, kinds, declared, where, spill)
        self._by_folded_name = {name.casefold(): name for name in self.names}
        self._piece = 0

    def __len__(self) -> int:
        return self._ids.sizes[self._piece]

    def pieces(self) -> Iterator[Self]:
        """The rows, a bounded number at a time. A column has the same type in each."""
        if len(self._ids.sizes) == 1:
            yield self
            return
        for number in range(len(self._ids.sizes)):
            piece = copy.copy(self)
            piece._piece = number
            yield piece

    def find(self, name: str) -> str | None:
        """The column as the table spells it. Case is ignored, as it is in files' headers."""
        return name if name in self.names else self._by_folded_name.get(name.casefold())

    def row(self, position: int) -> str:
        """A row, as messages name it."""
        return f"the row with id {self._ids[self._piece][position].as_py()!r} of {self.where}"

    def texts(self, name: str, folded: bool = False) -> Texts:
        """The column as NFC strings, or as `fold` gives them."""
        return self._forms.texts(name, folded, self._piece)

    def typed(self, name: str) -> pa.Array:
        """The column in one type for its kind, whatever the file's format: doubles, UTC times, strings or booleans."""
        return self._forms.typed(name)[self._piece]

    def typed_unless_guessed(self, name: str) -> pa.Array:
        """As `typed`, but a column of text stays so if only these rows' values speak for another kind."""
        return self._forms.typed_unless_guessed(name)[self._piece]

    def for_python(self, name: str) -> pa.Array:
        """The column much as pandas would give it: whole numbers with no gap are integers, and a gap is NaN."""
        return self._forms.for_python(name)[self._piece]

    @functools.cached_property
    def python_table(self) -> pa.Table:
        return pa.table({name: self.for_python(name) for name in self.names})


def _tables(parts: Iterable[Values]) -> Iterator[pa.Table]:
    return (pa.table({"values": part}) for part in parts)
