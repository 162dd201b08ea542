"""A day's stored votes: an entry for each vote that was cast, so that a source costs nothing where it abstains.

The file's metadata names the sources. One without it has a column for each source, as format 1 and the labelled
rows of a pruned day do.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FORMAT = 2  # of the records that publish such a file, so that a release that cannot read it says so
GROUP_VOTES = 262_144
BLOCK_ROWS = 65_536
SOURCES = b"labelmill.sources"
# `source` is a place among the file's sources, and `soft` the probability of positive, where one was given.
SCHEMA = pa.schema({"row": pa.int32(), "source": pa.int16(), "label": pa.int8(), "soft": pa.float32()})


@dataclass(frozen=True, eq=False)
class SourceVotes:
    """The rows that one source voted on, and its vote on each."""

    rows: np.ndarray  # ascending
    labels: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray) -> "SourceVotes":
        """From a class's position, or -1, for every row.

        >>> SourceVotes.of(np.array([-1, 1, 0])).rows.tolist()
        [1, 2]
        """
        rows = np.flatnonzero(column >= 0)
        return cls(rows.astype(np.int32), column[rows])

    def __getitem__(self, rows: np.ndarray) -> "SourceVotes":
        """The votes on some ascending rows, which are numbered from 0."""
        _, own, places = np.intersect1d(self.rows, rows, assume_unique=True, return_indices=True)
        return SourceVotes(places.astype(np.int32), self.labels[own])


class Entries(NamedTuple):
    """Some votes, by their places among the rows and the sources that were asked for."""

    rows: np.ndarray
    sources: np.ndarray
    values: np.ndarray


def write_entries(path: Path, sources: Sequence[str], pieces: Iterable[pa.Table]) -> None:
    """`pieces` are of `SCHEMA`. Each should cover a narrow range of rows, so that readers can skip it."""
    schema = SCHEMA.with_metadata({SOURCES: json.dumps(list(sources))})
    encodings = {"use_dictionary": ["source", "label"], "column_encoding": {"row": "DELTA_BINARY_PACKED"}}
    with pq.ParquetWriter(path, schema, write_statistics=["row"], **encodings) as writer:
        for piece in pieces:
            if len(piece):
                writer.write_table(piece, row_group_size=GROUP_VOTES)


def write_votes(path: Path, votes: Mapping[str, SourceVotes]) -> None:
    def block(start: int) -> pa.Table:
        bounds = np.array([start, start + BLOCK_ROWS], np.int32)
        spans = [slice(*np.searchsorted(own.rows, bounds)) for own in votes.values()]
        rows = np.concatenate([own.rows[span] for own, span in zip(votes.values(), spans, strict=True)])
        labels = np.concatenate([own.labels[span] for own, span in zip(votes.values(), spans, strict=True)])
        sources = np.repeat(np.arange(len(votes), dtype=np.int16), [span.stop - span.start for span in spans])
        return pa.table([rows, sources, labels, pa.nulls(len(rows), pa.float32())], schema=SCHEMA)

    end = max((int(own.rows[-1]) + 1 for own in votes.values() if len(own.rows)), default=0)
    write_entries(path, list(votes), map(block, range(0, end, BLOCK_ROWS)))


def read_entries(
    path: Path, sources: Mapping[str, int], rows: np.ndarray | None, soft: bool = False
) -> Iterator[Entries]:
    """The votes on some ascending `rows`, or on all, a bounded number at a time.

    `sources` has the place to give each. With `soft`, the values are probabilities and not labels.
    """
    if not sources:
        return
    file = pq.ParquetFile(path)
    names = (file.metadata.metadata or {}).get(SOURCES)
    if names is None:
        yield from _read_columns(pq.ParquetFile(path.with_name("soft.parquet")) if soft else file, sources, rows)
        return
    places = np.array([sources.get(name, -1) for name in json.loads(names)], np.int16)
    for group in range(file.num_row_groups):
        span = file.metadata.row_group(group).column(0).statistics
        wanted = _places_in(rows, span.min, span.max + 1)
        if wanted is None:
            continue
        table = file.read_row_group(group, ["row", "source", "soft" if soft else "label"], use_threads=False)
        row, source, values = (column.to_numpy() for column in table.columns)
        row = wanted[row - span.min]
        source = places[source]
        kept = np.flatnonzero((row >= 0) & (source >= 0))
        yield Entries(row[kept], source[kept], values[kept])


def by_source(entries: Iterable[Entries], sources: Sequence[str]) -> dict[str, SourceVotes]:
    rows = [[np.empty(0, np.int32)] for _ in sources]
    labels = [[np.empty(0, np.int8)] for _ in sources]
    for some in entries:
        order = np.argsort(some.sources, kind="stable")
        for place, own in enumerate(np.split(order, np.cumsum(np.bincount(some.sources))[:-1])):
            rows[place].append(some.rows[own])
            labels[place].append(some.values[own])
    return {name: SourceVotes(np.concatenate(rows.pop(0)), np.concatenate(labels.pop(0))) for name in sources}


def _places_in(rows: np.ndarray | None, start: int, stop: int) -> np.ndarray | None:
    """For each row of a range, its place among `rows` or -1. None if no row of the range is among them."""
    if rows is None:
        return np.arange(start, stop, dtype=np.int32)
    first, last = np.searchsorted(rows, np.array([start, stop], rows.dtype))
    if first == last:
        return None
    places = np.full(stop - start, -1, np.int32)
    places[rows[first:last] - start] = np.arange(first, last)
    return places


def _read_columns(file: pq.ParquetFile, sources: Mapping[str, int], rows: np.ndarray | None) -> Iterator[Entries]:
    leaves = {name: leaf for leaf, name in enumerate(file.schema_arrow.names)}  # by name, a dot would mean a field
    start = 0
    for group in range(file.num_row_groups):
        stop = start + file.metadata.row_group(group).num_rows
        wanted = _places_in(rows, start, stop)
        start = stop
        if wanted is None:
            continue
        for name, place in sources.items():
            values = file.reader.read_row_group(group, [leaves[name]], use_threads=False)[0].to_numpy()
            kept = np.flatnonzero((wanted >= 0) & (values >= 0))
            yield Entries(wanted[kept], np.full(len(kept), place, np.int16), values[kept])
