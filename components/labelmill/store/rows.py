"""A selection of stored rows, over one day or several."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.store.day import Day
from labelmill.store.keys import keys_of
from labelmill_serving import Scorer
from labelmill_serving.columns import Kind, as_strings, feeds, typed


@dataclass(frozen=True)
class Rows:
    """Some rows of some days, with their gold (a class's position, or -1 for none)."""

    parts: list[tuple[Day, np.ndarray]]
    gold: np.ndarray

    def __len__(self) -> int:
        return len(self.gold)

    @cached_property
    def keys(self) -> np.ndarray:
        return np.concatenate([day.keys[rows] for day, rows in self.parts])

    def chunks(self, size: int = 131_072) -> Iterator["Rows"]:
        """Consecutive pieces of at most `size` rows. Reading one costs what its own rows cost.

        Each lies within one day, and between two multiples of `size` among that day's rows, as the stored groups do.
        """
        done = 0
        for day, rows in self.parts:
            for piece in np.split(rows, np.searchsorted(rows, np.arange(size, day.summary.rows, size))):
                if len(piece):
                    yield Rows([(day, piece)], self.gold[done : done + len(piece)])
                    done += len(piece)

    def features(self, kinds: dict[str, Kind], declared: Collection[str] = ()) -> pa.Table:
        """The named columns, cleaned as today's models clean them. A model itself must be given raw values."""
        return pa.concat_tables(typed(table, kinds, declared) for table in self.batches(kinds))

    def batches(self, names: Collection[str]) -> Iterator[pa.Table]:
        """The named columns' raw values, a bounded number of rows at a time. Their types may differ by day."""
        for day, rows in self.parts:
            yield from day.batches(list(names), rows)

    def raw(self, names: Collection[str]) -> pa.Table:
        """The raw values as one table. A column whose type differs by day is printed."""
        tables = list(self.batches(names))
        columns = {}
        for name in names:
            parts = [table[name] for table in tables]
            types = {part.type for part in parts} - {pa.null()}
            if len(types) > 1:
                columns[name] = pa.chunked_array(map(as_strings, parts))
            else:
                common = types.pop() if types else pa.null()
                filled = [part.chunks if part.type == common else [pa.nulls(len(part), common)] for part in parts]
                columns[name] = pa.chunked_array(itertools.chain.from_iterable(filled), common)
        return pa.table(columns)

    def scores(self, scorer: Scorer, blank: Collection[str] = ()) -> np.ndarray:
        """The columns named in `blank` are scored as missing."""
        names = [column.name for column in scorer.columns]
        return np.concatenate([stored_scores(scorer, table, blank) for table in self.batches(names)])

    def identities(self, kinds: dict[str, Kind]) -> np.ndarray:
        """A hash of each row's id and features, by which it is known when it is sent again."""
        return identities(self.keys, self.features(kinds))

    def ids(self) -> pa.ChunkedArray:
        chunks = [chunk for day, rows in self.parts for chunk in day.ids(rows).chunks]
        return pa.chunked_array(chunks, pa.large_string())

    def dates(self) -> pa.Array:
        days = np.array([day.date for day, _ in self.parts], "datetime64[D]")
        return pa.array(np.repeat(days, [len(rows) for _, rows in self.parts]))

    def votes(self, sources: list[str]) -> np.ndarray:
        return np.concatenate([day.votes(sources, rows) for day, rows in self.parts])

    def voted(self, sources: list[str]) -> np.ndarray:
        """Whether any of the sources voted on each row."""
        return np.concatenate([day.voted(sources, rows) for day, rows in self.parts])

    def soft(self, sources: list[str]) -> dict[int, np.ndarray]:
        """The probabilities of the sources that gave some, by their places in `sources`."""
        names = {name for day, _ in self.parts for name in day.summary.soft}
        return {
            place: np.concatenate([day.soft(name, rows) for day, rows in self.parts])
            for place, name in enumerate(sources)
            if name in names
        }

    def where(self, mask: np.ndarray) -> "Rows":
        masks = np.split(mask, np.cumsum([len(rows) for _, rows in self.parts])[:-1])
        parts = [(day, rows[keep]) for (day, rows), keep in zip(self.parts, masks, strict=True)]
        filled = [(day, rows) for day, rows in parts if len(rows)]
        return Rows(filled or parts[:1], self.gold[mask])  # an empty part still gives the columns' types

    def sample(self, size: int) -> "Rows":
        """At most `size` rows, chosen by their ids, and so the same ones each time."""
        return self if len(self) <= size else self.where(self.sample_mask(size))

    def sample_mask(self, size: int) -> np.ndarray:
        if size >= len(self):
            return np.ones(len(self), bool)
        low_bits = np.concatenate([day.keys.astype(np.uint32)[rows] for day, rows in self.parts])
        limit = np.partition(low_bits, size)[size]
        mask = low_bits < limit
        mask[np.flatnonzero(low_bits == limit)[: size - mask.sum()]] = True
        return mask

    def __add__(self, other: "Rows") -> "Rows":
        if not len(self):
            return other
        return Rows(self.parts + other.parts, np.concatenate([self.gold, other.gold]))

    @classmethod
    def of(cls, days: list[Day]) -> "Rows":
        parts = [(day, np.arange(day.summary.rows, dtype=np.int32)) for day in days]
        return cls(parts, np.full(sum(day.summary.rows for day in days), -1, np.int8))


def identities(keys: np.ndarray, features: pa.Table) -> np.ndarray:
    cells = [as_strings(pa.array(keys)), *map(as_strings, features.columns)]
    return keys_of(pc.binary_join_element_wise(*cells, pa.scalar("\x1f", pa.large_string())))


def stored_scores(scorer: Scorer, table: pa.Table, blank: Collection[str] = ()) -> np.ndarray:
    """The scores of stored raw values. The columns named in `blank` are missing, whether or not the table has them.

    So is a value that the model cannot read: validation has named it, and an operator has accepted its day.
    """
    columns = dict(zip(table.column_names, table.columns, strict=True))
    blanked = pa.table(columns | dict.fromkeys(blank, pa.nulls(len(table))))
    return scorer.run(feeds(blanked, scorer.columns, strict=False))
