"""A long fit's state on disk, so that a step that was killed goes on from where it was."""

import logging
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

log = logging.getLogger(__name__)
EVERY_SECONDS = 30.0


class FileCheckpoint:
    """`key` stands for the fit's inputs: a state that was saved for other inputs is ignored."""

    def __init__(self, path: Path, key: str, writes: bool = True) -> None:
        self._path = path
        self._key = key
        self._writes = writes
        self._saved_at = time.monotonic()
        self._draft = path.with_name(f"{path.name}.draft")

    def load(self) -> dict[str, np.ndarray] | None:
        try:
            with np.load(self._path) as stored:
                state = dict(stored) if stored["key"] == self._key else None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):  # absent or damaged: start again
            return None
        if state:
            log.info("Resuming after round %d.", state["round"])
        return state

    def offer(self, state: Callable[[], dict[str, np.ndarray]]) -> None:
        if self._writes and time.monotonic() - self._saved_at >= EVERY_SECONDS:
            with self._draft.open("wb") as stream:
                np.savez(stream, allow_pickle=False, key=self._key, **state())
            self._draft.replace(self._path)
            self._saved_at = time.monotonic()

    def clear(self) -> None:
        if self._writes:
            self._path.unlink(missing_ok=True)
            self._draft.unlink(missing_ok=True)
