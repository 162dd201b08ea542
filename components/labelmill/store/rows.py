"""A selection of stored rows, over one day or several."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.store.day import Day
from labelmill.store.keys import keys_of
from labelmill_serving import Scorer
from labelmill_serving.columns import Kind, as_strings, typed


@dataclass(frozen=True)
class Rows:
    """Some rows of some days, with their gold (1, 0, or -1 for none)."""

    parts: list[tuple[Day, np.ndarray]]
    gold: np.ndarray

    def __len__(self) -> int:
        return len(self.gold)

    @cached_property
    def keys(self) -> np.ndarray:
        return np.concatenate([day.keys[rows] for day, rows in self.parts])

    def features(self, kinds: dict[str, Kind]) -> pa.Table:
        return pa.concat_tables(typed(day.features(list(kinds), rows), kinds) for day, rows in self.parts)

    def batches(self, kinds: dict[str, Kind]) -> Iterator[pa.Table]:
        """The same as `features`, a bounded number of rows at a time."""
        for day, rows in self.parts:
            for table in day.batches(list(kinds), rows):
                yield typed(table, kinds)

    def scores(self, scorer: Scorer, blank: Collection[str] = ()) -> np.ndarray:
        """The columns named in `blank` are scored as missing."""
        kinds = {column.name: column.kind for column in scorer.columns}
        return np.concatenate([scorer.score(blanked(table, blank)) for table in self.batches(kinds)])

    def identities(self, kinds: dict[str, Kind]) -> np.ndarray:
        """A hash of each row's id and features, by which it is known when it is sent again."""
        return identities(self.keys, self.features(kinds))

    def ids(self) -> pa.ChunkedArray:
        chunks = [chunk for day, rows in self.parts for chunk in day.ids().take(rows).chunks]
        return pa.chunked_array(chunks, pa.large_string())

    def dates(self) -> pa.Array:
        days = np.array([day.date for day, _ in self.parts], "datetime64[D]")
        return pa.array(np.repeat(days, [len(rows) for _, rows in self.parts]))

    def votes(self, sources: list[str]) -> np.ndarray:
        return np.concatenate([day.votes(sources, rows) for day, rows in self.parts])

    def where(self, mask: np.ndarray) -> "Rows":
        masks = np.split(mask, np.cumsum([len(rows) for _, rows in self.parts])[:-1])
        parts = [(day, rows[keep]) for (day, rows), keep in zip(self.parts, masks, strict=True)]
        filled = [(day, rows) for day, rows in parts if len(rows)]
        return Rows(filled or parts[:1], self.gold[mask])  # an empty part still gives the columns' types

    def sample(self, size: int) -> "Rows":
        """At most `size` rows, chosen by their ids, and so the same ones each time."""
        return self if len(self) <= size else self.where(self.sample_mask(size))

    def sample_mask(self, size: int) -> np.ndarray:
        mask = np.zeros(len(self), bool)
        mask[np.argsort(self.keys.astype(np.uint32), kind="stable")[:size]] = True  # the key's low bits
        return mask

    def __add__(self, other: "Rows") -> "Rows":
        if not len(self):
            return other
        return Rows(self.parts + other.parts, np.concatenate([self.gold, other.gold]))

    @classmethod
    def of(cls, days: list[Day]) -> "Rows":
        parts = [(day, np.arange(day.summary.rows)) for day in days]
        return cls(parts, np.full(sum(day.summary.rows for day in days), -1, np.int8))


def identities(keys: np.ndarray, features: pa.Table) -> np.ndarray:
    cells = [as_strings(pa.array(keys)), *map(as_strings, features.columns)]
    return keys_of(pc.binary_join_element_wise(*cells, pa.scalar("\x1f", pa.large_string())))


def blanked(table: pa.Table, names: Collection[str]) -> pa.Table:
    """The table with no values in the named columns, whether or not it had them."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(columns | dict.fromkeys(names, pa.nulls(len(table))))
