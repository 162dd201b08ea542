"""Batches of bounded size, and a place on disk for those that must be seen twice."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TypeVar

import pyarrow as pa

from labelmill.tables.files import needing_room
from labelmill.tables.typed import stack

BATCH_ROWS = 65_536
BATCH_SIZE = 16 << 20  # about how many bytes of a file make a batch
PIECE_ROWS = 1024  # that a parser is asked for at a time, since their size is not known before
HELD_BYTES = 64 << 20  # of a spool's batches, which stay in memory
Row = TypeVar("Row")


def in_batches(rows: Iterable[Row], size: Callable[[Row], int]) -> Iterator[list[Row]]:
    """There is always a first batch, though it may be empty.

    >>> list(in_batches("abc", size=lambda row: BATCH_SIZE // 2))
    [['a', 'b'], ['c']]
    """
    batch: list[Row] = []
    total = 0
    for row in rows:
        if len(batch) == BATCH_ROWS or total >= BATCH_SIZE:
            yield batch
            batch = []
            total = 0
        batch.append(row)
        total += size(row)
    yield batch


def regrouped(pieces: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """A parser's pieces as batches. There is always a first, though it may be empty."""

    def size(piece: pa.RecordBatch) -> int:
        return max(piece.get_total_buffer_size(), len(piece) * BATCH_SIZE // BATCH_ROWS)

    for group in in_batches(pieces, size):
        yield pa.Table.from_batches(group, schema).combine_chunks()


class Spool:
    """Tables that can be gone through more than once, though not twice at a time. All but the first few are on disk."""

    def __init__(self, tables: Iterable[pa.Table], file: IO[bytes]) -> None:
        self._file = file
        self._held: list[pa.Table] = []
        self._sizes: list[int] = []  # of the tables in the file
        total = 0
        for table in tables:
            if total < HELD_BYTES:
                self._held.append(table)
                total += table.get_total_buffer_size()
            else:
                self._sizes.append(file.write(_packed(table)))

    def __iter__(self) -> Iterator[pa.Table]:
        yield from self._held
        self._file.seek(0)
        for size in self._sizes:
            packed = pa.allocate_buffer(size)
            self._file.readinto(packed)  # type: ignore[attr-defined]
            yield pa.ipc.open_stream(packed).read_all()


@contextmanager
def spooled(tables: Iterable[pa.Table]) -> Iterator[Spool]:
    with needing_room(), tempfile.TemporaryFile() as file:
        yield Spool(tables, file)


def alike(tables: Iterable[pa.Table], is_optional: Callable[[str], bool] = lambda name: False) -> Iterator[pa.Table]:
    """Each table, with the columns and types that `stack` would give them all. There must be at least one.

    A column that `is_optional` is left out if it is null throughout. That is asked once all tables have come.

    >>> [table.to_pydict() for table in alike([pa.table({"a": [7]}), pa.table({"a": ["x"], "b": [True]})])]
    [{'a': ['7'], 'b': [None]}, {'a': ['x'], 'b': [True]}]
    """
    with spooled(tables) as spool:
        examples = stack(map(_example, spool))
        empty = [name for name in examples.column_names if examples[name].null_count == len(examples)]
        absent = list(filter(is_optional, empty))
        for table in spool:
            if not table.schema.equals(examples.schema):
                table = stack([examples, table]).slice(len(examples))
            yield table.drop_columns(absent)


def _example(table: pa.Table) -> pa.Table:
    """One row, with a value in each column that has any. It is a copy, since a slice would keep the table in memory."""
    columns = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        first = values.drop_null()[:1]
        columns[name] = pa.concat_arrays(first.chunks) if len(first) else pa.nulls(1, values.type)
    return pa.table(columns)


def _packed(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table)
    return sink.getvalue()
