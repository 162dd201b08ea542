"""A validated window as arrays. It follows from the verdict alone, so each step that trains builds its own."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.encoder import Encoder, fit_encoder
from labelmill.validate import Verdict, open_window
from labelmill.window import Rows, Window
from labelmill_models.inputs import Features, apply_unvoted
from labelmill_serving import InputError
from labelmill_serving.columns import Kind

log = logging.getLogger(__name__)
ENCODER_ROWS = 100_000
ENCODED_BYTES = 2 << 30
BAG_BYTES = 8 * 300  # for each text of a row, roughly


@dataclass
class Dataset:
    window: Window
    kinds: dict[str, Kind]
    rows: Rows  # the ones trained on
    encoder: Encoder
    features: Features
    votes: np.ndarray

    def encode(self, rows: Rows) -> Features:
        return self.encoder.transform(rows.batches(self.kinds), len(rows))

    @cached_property
    def for_the_gate(self) -> dict[str, Features]:
        return {name: self.encode(rows) for name, rows in self.window.for_the_gate.items()}


_latest: dict[tuple[object, ...], Dataset] = {}


def load_dataset(config: Config, verdict: Verdict) -> Dataset:
    """The training rows, encoded. The latest one is kept for the next step in this process."""
    folders = tuple(day.folder for day in open_window(config, verdict).days)
    key = (folders, verdict.data_key, config.data.unvoted)
    if key not in _latest:
        _latest.clear()
        _latest[key] = _build(config, verdict)
    return _latest[key]


def _build(config: Config, verdict: Verdict) -> Dataset:
    pa.default_memory_pool().release_unused()  # what ingest read
    window, kinds = open_window(config, verdict), verdict.kinds
    rows = window.training
    votes = rows.votes(window.sources)
    try:
        apply_unvoted(votes, config.data.unvoted)
    except ValueError:
        raise InputError(
            f"too few rows to train on: once some are set aside for the gate, {len(rows)} are left in the "
            f"window ending {max(verdict.window)}, and their votes do not cover both classes. Add rows or days."
        ) from None
    encoder = fit_encoder(rows.sample(ENCODER_ROWS).features(kinds), kinds)
    texts = sum(kind == "text" for kind in kinds.values())
    fitting = ENCODED_BYTES // (2 * encoder.widths[0] + BAG_BYTES * texts + votes.shape[1])
    if len(rows) > fitting:
        log.warning("Training on %d of the window's %d rows, which is what fits in 2 GiB.", fitting, len(rows))
        keep = rows.sample_mask(fitting) | (rows.gold >= 0)
        rows, votes = rows.where(keep), votes[keep]
    dtype = np.float32 if len(rows) < fitting // 4 else np.float16
    return Dataset(window, kinds, rows, encoder, encoder.transform(rows.batches(kinds), len(rows), dtype), votes)
