"""The file of encoded training rows. It is written and read a piece at a time, and holds only the votes cast."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from labelmill.store.matrices import Matrices

ROWS_FILE = "training.arrow"
BATCH_ROWS = 256  # the least that is read: one stripe of a block
SOFT = "soft_"  # and then a source's place, as a column's name


class Piece(NamedTuple):
    matrices: Matrices
    votes: np.ndarray  # (rows, sources), with -1 for none
    soft: dict[int, np.ndarray]  # by a source's place: its probability of positive, or NaN


def write_rows(folder: Path, pieces: Iterable[Piece]) -> None:
    """Every piece has the same soft sources. There must be at least one piece."""
    tables = map(_to_table, pieces)
    waiting = next(tables)
    with pa.ipc.new_file(str(folder / ROWS_FILE), waiting.schema) as writer:
        for table in tables:
            whole_batches = len(waiting) - len(waiting) % BATCH_ROWS
            writer.write_table(waiting[:whole_batches].combine_chunks(), max_chunksize=BATCH_ROWS)
            waiting = pa.concat_tables([waiting[whole_batches:], table])
        writer.write_table(waiting.combine_chunks(), max_chunksize=BATCH_ROWS)


def read_rows(folder: Path, rows: np.ndarray, vocabulary: int, sources: int) -> Piece:
    """The rows with these numbers, in their order."""
    wanted, places = np.unique(rows, return_inverse=True)
    parts = []
    with pa.OSFile(str(folder / ROWS_FILE)) as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        for own in np.split(wanted, np.flatnonzero(np.diff(wanted // BATCH_ROWS)) + 1):
            batch = reader.get_batch(own[0] // BATCH_ROWS)
            parts.append(batch if len(own) == len(batch) else batch.take(own % BATCH_ROWS))
    batch = pa.Table.from_batches(parts).combine_chunks().to_batches()[0]
    return _to_piece(batch if np.array_equal(wanted, rows) else batch.take(places), vocabulary, sources)


def _to_table(piece: Piece) -> pa.Table:
    dense = piece.matrices.dense
    bag = piece.matrices.bag
    cast = piece.votes >= 0
    vote_ends = np.append(0, cast.sum(axis=1).cumsum())
    columns = {
        "dense": _lists(np.arange(len(dense) + 1) * dense.shape[1], dense.ravel()),
        "tokens": _lists(bag.indptr, bag.indices.astype(np.int32)),
        "weights": _lists(bag.indptr, bag.data.astype(np.float32)),
        "sources": _lists(vote_ends, np.nonzero(cast)[1].astype(np.int16)),
        "votes": _lists(vote_ends, piece.votes[cast]),
    }
    return pa.table(columns | {f"{SOFT}{place}": probabilities for place, probabilities in piece.soft.items()})


def _lists(ends: np.ndarray, values: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(ends, pa.int32()), pa.array(values))


def _to_piece(batch: pa.RecordBatch, vocabulary: int, sources: int) -> Piece:
    def values(name: str) -> np.ndarray:
        return batch[name].flatten().to_numpy()

    rows = len(batch)
    dense = values("dense")
    bag = sp.csr_array((values("weights"), values("tokens"), batch["tokens"].offsets.to_numpy()), (rows, vocabulary))
    votes = np.full((rows, sources), -1, np.int8)
    votes[batch["votes"].value_parent_indices().to_numpy(), values("sources")] = values("votes")
    soft = {
        int(name.removeprefix(SOFT)): batch[name].to_numpy() for name in batch.schema.names if name.startswith(SOFT)
    }
    return Piece(Matrices(dense.reshape(rows, len(dense) // rows), bag), votes, soft)
