"""Fits the encoder on a sample of the training rows, and encodes all of them to disk, a piece at a time."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from labelmill.steps.encode.fitting import fit_encoder
from labelmill.store.encoded import Encoded, FittedEncoder
from labelmill.store.encoded_rows import Piece, write_rows
from labelmill.store.encoder import Encoder, Pretrained
from labelmill.store.matrices import RowIndex
from labelmill.store.rows import Rows
from labelmill.store.slots import Output
from labelmill.store.verdict import Verdict
from labelmill.store.window import Window
from labelmill_serving import InputError

log = logging.getLogger(__name__)
ENCODER_ROWS = 100_000
VECTOR_CELLS = 40_000_000  # the most numbers of vectors that the encoder is fitted on
FULL_PRECISION_BYTES = 1 << 30  # past this, dense values are stored in 16 bits
PIECE_BYTES = 128 << 20
PIECE_ROWS = (4096, 131_072)  # the least and the most
BAG_BYTES = 8 * 300  # for each long value of a row, roughly


def fit_on_window(
    window: Window, verdict: Verdict, unvoted: str, pretrained: Pretrained | None, folder: Path
) -> FittedEncoder:
    pa.default_memory_pool().release_unused()  # what ingest read
    rows = window.training
    if not _has_two_classes(rows, window.sources, unvoted):
        raise InputError(
            f"too few rows to train on: once some are set aside for the gate, {len(rows)} are left in the "
            f"window ending {window.days[-1].date}, and their votes do not cover two classes. Add rows or days."
        )
    rows = rows.sample(min(ENCODER_ROWS, VECTOR_CELLS // max(sum(verdict.widths.values()), 1)))
    table = rows.features(verdict.kinds, verdict.declared)
    days = rows.dates().to_numpy(zero_copy_only=False)
    return fit_encoder(table, verdict.kinds, verdict.declared, verdict.widths, days, pretrained).save(folder)


def encode_window(window: Window, fitted: Output[FittedEncoder], classes: int, cache: Path, folder: Path) -> Encoded:
    encoder = Encoder.load(fitted, cache)
    names = [column.name for column in encoder.columns]
    rows = window.training
    encoder.expect(table for some in [rows, *window.for_the_gate.values()] for table in some.batches(names))
    _encode_to_disk(encoder, rows, window.sources, classes, folder).save(folder, rows.keys)
    for metric, aside in window.for_the_gate.items():
        encoder.encode(aside.batches(names), len(aside)).save(folder, metric)
    log.info("encode: %d rows, %d dense values and %d tokens", len(rows), *encoder.widths)
    return Encoded(encoder=fitted.result.checksum, rows=len(rows), sources=window.sources)


def _encode_to_disk(encoder: Encoder, rows: Rows, sources: list[str], classes: int, folder: Path) -> RowIndex:
    names = [column.name for column in encoder.columns]
    dtype = np.float32 if 4 * len(rows) * encoder.widths[0] <= FULL_PRECISION_BYTES else np.float16
    soft_sources = {name for day, _ in rows.parts for name in day.summary.soft}
    soft_places = [place for place, name in enumerate(sources) if name in soft_sources]
    vote_counts = np.zeros((classes, len(sources)), int)
    voted = []
    bag_lengths = []

    def pieces() -> Iterator[Piece]:
        for some in rows.chunks(_rows_in_a_piece(_encoded_bytes(encoder) + len(sources))):
            matrices = encoder.encode(some.batches(names), len(some), dtype)
            votes = some.votes(sources)
            cast = votes >= 0
            np.add.at(vote_counts, (votes[cast], np.nonzero(cast)[1]), 1)
            voted.append(cast.any(axis=1))
            bag_lengths.append(int(np.diff(matrices.bag.indptr).max(initial=1)))
            certain = dict.fromkeys(soft_places, np.full(len(some), np.nan, np.float32))
            yield Piece(matrices, votes, certain | some.soft(sources))

    write_rows(folder, pieces())
    return RowIndex(
        gold=rows.gold,
        voted=np.concatenate(voted),
        vote_counts=vote_counts,
        widths=encoder.widths,
        longest_bag=max(bag_lengths),
    )


def _has_two_classes(rows: Rows, sources: list[str], unvoted: str) -> bool:
    seen: set[int] = set()
    for some in rows.chunks(_rows_in_a_piece(row_bytes=len(sources))):
        votes = some.votes(sources)
        seen.update(np.unique(votes[votes >= 0]).tolist())
        if unvoted == "negative" and (votes < 0).all(axis=1).any():
            seen.add(0)
        if len(seen) > 1:
            return True
    return False


def _encoded_bytes(encoder: Encoder) -> int:
    long_values = sum(column.type.has_long_values for column in encoder.columns)
    return 4 * encoder.widths[0] + BAG_BYTES * long_values


def _rows_in_a_piece(row_bytes: int) -> int:
    """A power of two, so that no piece lies across two of the stored groups of rows."""
    return 2 ** int(np.log2(np.clip(PIECE_BYTES // max(row_bytes, 1), *PIECE_ROWS)))
