"""The files of an audit trail. Each has one writer and a name of its own, so replicas may share a folder."""

import bisect
import datetime as dt
import errno
import fcntl
import itertools
import logging
import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from labelmill_serving.errors import InputError

log = logging.getLogger(__name__)
FILE_BYTES = 64 << 20
MIN_FILES = 8  # under a limit, so that deleting one keeps most of the trail
PATTERN = "audit-????????T??????.??????Z-????????.jsonl"


class WriteError(Exception):
    """Only the first `written` lines are in a file."""

    def __init__(self, written: int, cause: OSError) -> None:
        super().__init__(cause.strerror or str(cause))
        self.written = written


class RotatingFiles:
    """Starts a new file when one is full, on a new day in UTC, and after a fault. A file holds whole lines only."""

    def __init__(self, folder: Path, max_bytes: int | None = None) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._file_bytes = min(FILE_BYTES, max_bytes // MIN_FILES) if max_bytes else FILE_BYTES
        self._descriptor: int | None = None
        self._path = folder
        self._day = dt.date.min
        self._size = 0
        try:
            self._open()
            self.close()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # a full disk must not keep the server from starting
                reason = "it is not a folder" if folder.is_file() else error.strerror
                raise InputError(f"cannot write the audit trail to {folder}: {reason}. Name another folder.") from None

    def write(self, lines: list[bytes]) -> None:
        """Raises `WriteError`."""
        ends = [0, *itertools.accumulate(map(len, lines))]
        written = 0
        while written < len(lines):
            appended = 0
            try:
                descriptor = self._ready_for(len(lines[written]))
                fitting = bisect.bisect_right(ends, ends[written] + self._file_bytes - self._size) - 1
                stop = max(fitting, written + 1)
                data = memoryview(b"".join(lines[written:stop]))
                while appended < len(data):
                    appended += os.write(descriptor, data[appended:])
            except OSError as error:
                whole = bisect.bisect_right(ends, ends[written] + appended) - 1
                self._size += ends[whole] - ends[written]
                with suppress(OSError):
                    self.close()
                raise WriteError(whole, error) from None
            self._size += appended
            written = stop

    def close(self) -> None:
        if self._descriptor is None:
            return
        descriptor = self._descriptor
        self._descriptor = None
        try:
            if not self._size:
                self._path.unlink(missing_ok=True)
                return
            if os.fstat(descriptor).st_size > self._size:  # half a line
                os.ftruncate(descriptor, self._size)
            os.fsync(descriptor)
            if sys.platform == "linux":  # the next file can then reuse its cache, which is quicker than fresh memory
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)

    def _ready_for(self, size: int) -> int:
        if self._descriptor is not None:
            is_full = self._size + size > self._file_bytes
            if not is_full and self._day == dt.datetime.now(dt.UTC).date() and self._path.exists():
                return self._descriptor
            self.close()
        self._delete_oldest()
        return self._open()

    def _open(self) -> int:
        now = dt.datetime.now(dt.UTC)
        self._path = self.folder / f"audit-{now:%Y%m%dT%H%M%S.%f}Z-{secrets.token_hex(4)}.jsonl"
        self._day = now.date()
        self._size = 0
        self.folder.mkdir(parents=True, exist_ok=True)
        self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o640)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)  # no other replica deletes it while it is written
        return self._descriptor

    def _delete_oldest(self) -> None:
        """Make room under the limit for one more file."""
        if not self._max_bytes:
            return
        sizes = {}
        for path in sorted(self.folder.glob(PATTERN)):
            with suppress(FileNotFoundError):
                sizes[path] = path.stat().st_size
        excess = sum(sizes.values()) + self._file_bytes - self._max_bytes
        for path, size in sizes.items():
            if excess <= 0:
                return
            with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()
                excess -= size
                log.info("Deleted %s, to keep the audit trail within its limit.", path)
