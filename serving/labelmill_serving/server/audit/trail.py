"""Takes records from requests and writes them on a thread, so that no request waits for the disk or fails with it."""

import datetime as dt
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from labelmill_serving.server.audit.files import RotatingFiles, WriteError
from labelmill_serving.server.audit.records import Scored, Sent, gap_line, record_lines
from labelmill_serving.server.deployment import Model

log = logging.getLogger(__name__)
FLUSH_SECONDS = 0.02  # requests wait while lines are made, so each lot is kept small
MAX_WAITING_BYTES = 64 << 20
ENTRY_BYTES = 512  # about what a waiting request takes beside its body and outputs
WARNING_SECONDS = 60


class AuditTrail:
    """Writes while it is entered. Every request ends up in `logged` or in `lost`."""

    def __init__(self, folder: Path, max_bytes: int | None = None) -> None:
        self.logged = 0
        self.lost = 0
        self._files = RotatingFiles(folder, max_bytes)
        self._lock = threading.Lock()
        self._waiting: list[Scored] = []
        self._waiting_bytes = 0  # these include the requests that are being written
        self._lost_in_files = 0  # how many of the lost the files tell of
        self._lost_in_log = 0
        self._cause = ""
        self._warn_at = 0.0
        self._stop = threading.Event()
        self._writer = threading.Thread(target=self._write_until_stopped, name="audit")

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._writer.join()

    def record(self, model: Model, outputs: dict[str, np.ndarray], requests: list[Sent]) -> None:
        """Take the requests that were scored together. The writer makes their lines."""
        size = sum(values.nbytes for values in outputs.values())
        size += sum([ENTRY_BYTES + len(body) for _, _, body, _, _ in requests])
        with self._lock:
            if self._waiting_bytes + size > MAX_WAITING_BYTES:
                self.lost += len(requests)
                self._cause = "the disk is too slow"
                return
            self._waiting.append(Scored(dt.datetime.now(dt.UTC), model, outputs, requests))
            self._waiting_bytes += size

    def _write_until_stopped(self) -> None:
        while not self._stop.wait(FLUSH_SECONDS):
            self._flush()
            if time.monotonic() >= self._warn_at:
                self._warn_of_losses()
        self._flush()
        self._warn_of_losses()
        try:
            self._files.close()
        except OSError as error:
            log.warning("The last audit file in %s may be incomplete: %s.", self._files.folder, error.strerror)

    def _flush(self) -> None:
        with self._lock:
            waiting = self._waiting
            self._waiting = []
            size = self._waiting_bytes
            lost = self.lost
        lines = [line for scored in waiting for line in record_lines(scored)]
        gaps = [gap_line(lost - self._lost_in_files)] if lost > self._lost_in_files else []
        if not lines and not self._stop.is_set():  # a gap alone is not worth a new file on a full disk
            return
        try:
            self._files.write(gaps + lines)
            written = len(gaps) + len(lines)
        except WriteError as error:
            written = error.written
            self._cause = str(error)
        if written:
            self._lost_in_files = lost
        logged = max(written - len(gaps), 0)
        with self._lock:
            self.logged += logged
            self.lost += len(lines) - logged
            self._waiting_bytes -= size

    def _warn_of_losses(self) -> None:
        if self.lost == self._lost_in_log:
            return
        self._lost_in_log = self.lost
        self._warn_at = time.monotonic() + WARNING_SECONDS
        with suppress(OSError):  # the log may be on the same full disk
            log.warning(
                "The audit trail in %s lacks %d answered requests so far: %s.",
                self._files.folder,
                self._lost_in_log,
                self._cause,
            )
