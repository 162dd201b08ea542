"""One fit: where it runs, where its files go, and how it reports progress."""

import logging
import time
from pathlib import Path
from typing import NamedTuple

from labelmill.steps.train.checkpoints import FileCheckpoint
from labelmill.store.encoded import Encoded
from labelmill.store.slots import Output

log = logging.getLogger(__name__)
PROGRESS_SECONDS = 2


class Job(NamedTuple):
    name: str
    device: str
    encoded: Output[Encoded]
    folder: Path
    checkpoint: FileCheckpoint


class ProgressLog:
    """Logs a round every few seconds, which suits a terminal and a task's log alike."""

    def __init__(self, step: str) -> None:
        self._step = step
        self._last = time.monotonic()

    def __call__(self, done: int, total: int, loss: float) -> None:
        if done < total and time.monotonic() - self._last >= PROGRESS_SECONDS:
            self._last = time.monotonic()
            log.info("%s: round %d of %d, loss %.4f", self._step, done, total, loss)
