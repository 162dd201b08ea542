"""A table of any size, whose rows wait in a `Spill` and are read a batch or a column at a time."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from labelmill.store.sorting import sort_tables
from labelmill.store.spill import Spill, Spilled

PIECE_ROWS = 65_536
JOINED_BYTES = 32 << 20
PLACE = " place"  # no table that has been read has a name that starts with a space


@dataclass(frozen=True)
class Pieces:
    """Choosing, renaming and combining columns copies no rows.

    >>> pieces = Pieces.of([pa.table({"a": [1, 2], "b": [3, 4]})], Spill(None))
    >>> pieces.select(["b"]).filter(np.array([False, True])).whole().to_pydict()
    {'b': [4]}
    """

    spill: Spill
    sizes: list[int]  # of the pieces, of which there is at least one
    stored: list[list[Spilled]]  # for each table that has columns here, its pieces
    places: dict[str, tuple[int, int]]  # by name: a column's table in `stored`, and its position in that

    @classmethod
    def of(cls, tables: Iterable[pa.Table], spill: Spill, sizes: Iterable[int] | None = None) -> "Pieces":
        """Of one or more tables with one schema. They are cut to `sizes`, or else to about `PIECE_ROWS`."""
        found = []
        stored = []
        for table in joined(tables) if sizes is None else cut(tables, sizes):
            found.append(len(table))
            stored.append(spill.put(table))
        return cls(spill, found, [stored], {name: (0, position) for position, name in enumerate(table.column_names)})

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def names(self) -> list[str]:
        return list(self.places)

    @cached_property
    def spans(self) -> list[slice]:
        """The rows of each batch."""
        return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(self.sizes, initial=0))]

    def batches(self) -> Iterator[pa.Table]:
        positions = defaultdict(list)
        for table, position in self.places.values():
            positions[table].append(position)
        for piece in range(len(self.sizes)):
            read = {table: iter(self.stored[table][piece].read(own).columns) for table, own in positions.items()}
            yield pa.table({name: next(read[table]) for name, (table, _) in self.places.items()})

    def parts(self, name: str) -> Iterator[pa.ChunkedArray]:
        """A column, a batch at a time."""
        table, position = self.places[name]
        return (piece.read([position])[0] for piece in self.stored[table])

    def column(self, name: str) -> pa.ChunkedArray:
        return self.select([name]).whole()[0]

    def cell(self, name: str, row: int) -> pa.ChunkedArray:
        """As a column of one value."""
        piece = next(piece for piece, span in enumerate(self.spans) if row < span.stop)
        table, position = self.places[name]
        return self.stored[table][piece].read([position])[0].slice(int(row) - self.spans[piece].start, 1)

    def whole(self) -> pa.Table:
        return pa.concat_tables(self.batches())

    def outline(self, filled: Iterable[str] = ()) -> pa.Table:
        """A table with every column's name, in which only the columns that are `filled` have values."""
        columns = dict.fromkeys(self.places, pa.nulls(len(self)))
        return pa.table(columns | {name: self.column(name) for name in filled})

    def select(self, names: Iterable[str]) -> "Pieces":
        return replace(self, places={name: self.places[name] for name in names})

    def renamed(self, names: Sequence[str]) -> "Pieces":
        return replace(self, places=dict(zip(names, self.places.values(), strict=True)))

    def beside(self, other: "Pieces") -> "Pieces":
        """With the columns of a table whose pieces have the same sizes."""
        assert other.sizes == self.sizes
        more = {name: (len(self.stored) + table, position) for name, (table, position) in other.places.items()}
        return replace(self, stored=self.stored + other.stored, places=self.places | more)

    def filter(self, mask: np.ndarray) -> "Pieces":
        kept = (batch.filter(mask[span]) for span, batch in zip(self.spans, self.batches(), strict=True))
        return Pieces.of(kept, Spill(self.spill.folder))

    def moved(self, places: np.ndarray, sizes: Sequence[int]) -> Iterator[pa.Table]:
        """Tables of `sizes`, in which each row is at its place, or is left out if that is -1. Other rows are null."""

        def placed() -> Iterator[pa.Table]:
            for span, batch in zip(self.spans, self.batches(), strict=True):
                own = places[span]
                batch = batch.add_column(0, PLACE, pa.array(own))
                yield batch if (own >= 0).all() else batch.filter(own >= 0)

        is_filled = np.zeros(sum(sizes), bool)
        is_filled[places[places >= 0]] = True
        filled = np.split(is_filled, np.cumsum(sizes)[:-1])
        ordered = (table.remove_column(0) for table in sort_tables(placed(), self.spill.folder))
        for own, table in zip(filled, cut(ordered, [int(own.sum()) for own in filled]), strict=True):
            yield table if own.all() else table.take(pa.array(np.cumsum(own) - 1, mask=~own))


def sizes_of(rows: int, size: int) -> list[int]:
    """
    >>> sizes_of(5, 2)
    [2, 2, 1]
    """
    return [min(size, rows - start) for start in range(0, max(rows, 1), size)]


def places_of(rows: np.ndarray, count: int) -> np.ndarray:
    """The place of each of `count` rows among `rows`, or -1.

    >>> places_of(np.array([2, -1, 0]), 3).tolist()
    [2, -1, 0]
    """
    places = np.full(count + 1, -1, np.int32)  # the last takes the entries of -1
    places[rows] = np.arange(len(rows), dtype=np.int32)
    return places[:-1]


def joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, in tables of up to `PIECE_ROWS`. Small ones are joined, so that tiny files cost little."""
    held: list[pa.Table] = []
    rows = 0
    size = 0
    for table in tables:
        for start in range(0, max(len(table), 1), PIECE_ROWS):
            piece = table.slice(start, PIECE_ROWS)
            if rows + len(piece) > PIECE_ROWS or size > JOINED_BYTES:
                yield pa.concat_tables(held).combine_chunks()
                held = []
                rows = 0
                size = 0
            held.append(piece)
            rows += len(piece)
            size += piece.get_total_buffer_size()
    yield pa.concat_tables(held).combine_chunks()


def cut(tables: Iterable[pa.Table], sizes: Iterable[int]) -> Iterator[pa.Table]:
    """The same rows, in tables of these sizes."""
    remaining = iter(tables)
    held = next(remaining)
    for size in sizes:
        while len(held) < size:
            held = pa.concat_tables([held, next(remaining)])
        yield held.slice(0, size)
        held = held.slice(size)
