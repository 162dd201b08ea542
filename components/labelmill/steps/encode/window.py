"""Chooses the rows to train on, fits the encoder on them, and encodes the window."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa

from labelmill.steps.encode.fitting import fit_encoder
from labelmill.store.encoded import Encoded, FittedEncoder
from labelmill.store.encoder import Encoder, Pretrained
from labelmill.store.matrices import EncodedWindow
from labelmill.store.slots import Output
from labelmill.store.verdict import Verdict
from labelmill.store.window import Window
from labelmill_serving import InputError

log = logging.getLogger(__name__)
ENCODER_ROWS = 100_000
VECTOR_CELLS = 40_000_000  # the most numbers of vectors that the encoder is fitted on
ENCODED_BYTES = 2 << 30
BAG_BYTES = 8 * 300  # for each long value of a row, roughly
CLASS_BYTES = 100  # for each class of a row: the towers' targets and logits, in training


def fit_on_window(
    window: Window, verdict: Verdict, unvoted: str, pretrained: Pretrained | None, folder: Path
) -> FittedEncoder:
    pa.default_memory_pool().release_unused()  # what ingest read
    rows = window.training
    if not _has_two_classes(rows.votes(window.sources), unvoted):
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
    most = _rows_that_fit(encoder, len(window.sources), classes)
    if len(rows) > most:
        log.warning("Training on %d of the window's %d rows, which is what fits in 2 GiB.", most, len(rows))
        rows = rows.where(rows.sample_mask(most) | (rows.gold >= 0))
    dtype = np.float32 if len(rows) < most // 4 else np.float16
    encoder.expect(table for some in [rows, *window.for_the_gate.values()] for table in some.batches(names))
    EncodedWindow(
        training=encoder.encode(rows.batches(names), len(rows), dtype),
        votes=rows.votes(window.sources),
        soft=rows.soft(window.sources),
        gold=rows.gold,
        keys=rows.keys,
        for_the_gate={
            metric: encoder.encode(aside.batches(names), len(aside)) for metric, aside in window.for_the_gate.items()
        },
    ).save(folder)
    log.info("encode: %d rows, %d dense values and %d tokens", len(rows), *encoder.widths)
    return Encoded(encoder=fitted.result.checksum, rows=len(rows), sources=window.sources)


def _has_two_classes(votes: np.ndarray, unvoted: str) -> bool:
    implied_negative = unvoted == "negative" and (votes < 0).all(axis=1).any()
    last = votes.max(initial=-1)
    return bool(last > 0 and (((votes >= 0) & (votes < last)).any() or implied_negative))


def _rows_that_fit(encoder: Encoder, sources: int, classes: int) -> int:
    """With two bytes for a dense value and one for a vote."""
    long_values = sum(column.type.has_long_values for column in encoder.columns)
    targets = CLASS_BYTES * classes if classes > 2 else 0
    return ENCODED_BYTES // (2 * encoder.widths[0] + BAG_BYTES * long_values + sources + targets)
