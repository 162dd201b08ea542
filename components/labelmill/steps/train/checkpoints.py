"""A long fit's state on disk, so that a step that was killed goes on from where it was."""

import logging
import time
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

log = logging.getLogger(__name__)
EVERY_SECONDS = 30.0


class FileCheckpoint:
    """`key` stands for the fit's inputs: a state that was saved for other inputs is ignored.

    Several workers can resume only from one round, so each of them saves after `every_round`.
    """

    def __init__(self, path: Path, key: str, every_round: bool = False) -> None:
        self._path = path
        self._key = key
        self._every_round = every_round
        self._saved_at = time.monotonic()
        self._draft = path.with_name(f"{path.name}.draft")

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
        if self._every_round or time.monotonic() - self._saved_at >= EVERY_SECONDS:
            with self._draft.open("wb") as stream:
                np.savez(stream, allow_pickle=False, key=self._key, **state())
            self._draft.replace(self._path)
            self._saved_at = time.monotonic()

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
        self._draft.unlink(missing_ok=True)
