"""A long fit's state on disk, so that a step that was killed goes on from where it was."""

import logging
import time
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from labelmill.integrations.cluster import Workers

log = logging.getLogger(__name__)
EVERY_SECONDS = 30.0


class FileCheckpoint:
    """`key` stands for the inputs of the `step`: a state that was saved for other inputs is ignored.

    Each worker has a file of its own. They can resume only from one round, so several save after every round.
    """

    def __init__(self, folder: Path, step: str, key: str, workers: Workers) -> None:
        own = "" if workers.total == 1 else f".{workers.place}-of-{workers.total}"
        self._path = folder / f"{step}{own}.checkpoint"
        self._draft = folder / f"{step}{own}.checkpoint.draft"
        self._step = step
        self._key = key
        self._workers = workers
        self._saved_at = time.monotonic()

    def load(self) -> Mapping[str, np.ndarray] | None:
        """Each array is read when it is asked for."""
        try:
            state = np.load(self._path)
            if state["key"] != self._key or state.zip.testzip():
                return None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):  # absent or damaged: start again
            return None
        log.info("Resuming after round %d.", state["round"])
        return state

    def offer(self, state: Callable[[], dict[str, np.ndarray]]) -> None:
        if self._workers.total > 1 or time.monotonic() - self._saved_at >= EVERY_SECONDS:
            with self._draft.open("wb") as stream:
                np.savez(stream, allow_pickle=False, key=self._key, **state())
            self._draft.replace(self._path)
            self._saved_at = time.monotonic()

    def clear(self) -> None:
        """Remove this worker's files, and any that an attempt with another number of workers left."""
        for path in list(self._path.parent.glob(f"{self._step}.*checkpoint*")):
            if path in (self._path, self._draft) or f"-of-{self._workers.total}." not in path.name:
                path.unlink(missing_ok=True)
