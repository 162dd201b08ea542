"""Tables that a step sets aside while it works: the first few in memory, and the rest on disk."""

import bisect
import mmap
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import pyarrow as pa

from labelmill.config import Config
from labelmill.store.slots import DAYS

HELD_BYTES = 64 << 20
THREADED_ROWS = 1024  # a shorter column is packed in less time than it takes to hand it to a thread


def spill_folder(config: Config) -> Path:
    """Where a step's tables wait. The system's temporary folder is often small, or is itself in memory."""
    return config.store_path / DAYS / config.name


class Spill:
    """Its file has no name, so the disk is freed when its last table is dropped, or if the process is killed.

    With no `folder`, every table is held.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._held = 0
        self._end = 0  # of the file

    def put(self, table: pa.Table) -> "Spilled":
        """`table` should not be a slice, since holding it would hold all that it was cut from."""
        self._held += table.get_total_buffer_size()
        return _Held(table) if self._held <= HELD_BYTES else self.write(table)

    def write(self, table: pa.Table) -> "Spilled":
        if self.folder is None:
            return _Held(table)
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=len(table) >= THREADED_ROWS)
        with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
            writer.write_table(table)
        packed = sink.getvalue()
        start = self._end + -self._end % mmap.ALLOCATIONGRANULARITY  # where a mapping may begin
        try:
            with open(self._file.fileno(), "r+b", closefd=False) as file:
                file.seek(start)
                file.write(packed)
        except OSError as error:  # it would not say which disk, since the file has no name
            raise OSError(error.errno, error.strerror, str(self.folder)) from None
        self._end = start + len(packed)
        return _Written(self, start, len(packed), len(table))

    def read(self, start: int, size: int, rows: int, columns: Sequence[int] | None) -> pa.Table:
        """Only the wanted columns are read from the disk, and unpacked."""
        mapped = mmap.mmap(self._file.fileno(), size, offset=start, access=mmap.ACCESS_READ)
        ascending = sorted(columns or [])
        options = pa.ipc.IpcReadOptions(included_fields=ascending, use_threads=rows >= THREADED_ROWS)
        table = pa.ipc.open_stream(pa.py_buffer(mapped), options=options).read_all()
        return table if columns is None else table.select([bisect.bisect_left(ascending, one) for one in columns])

    @cached_property
    def _file(self) -> IO[bytes]:
        assert self.folder is not None
        self.folder.mkdir(parents=True, exist_ok=True)
        file = tempfile.TemporaryFile(dir=self.folder, prefix=".spill-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


@dataclass(frozen=True, eq=False)
class _Held:
    table: pa.Table

    def read(self, columns: Sequence[int] | None = None) -> pa.Table:
        return self.table if columns is None else self.table.select(columns)


@dataclass(frozen=True, eq=False)
class _Written:
    spill: Spill
    start: int
    size: int
    rows: int

    def read(self, columns: Sequence[int] | None = None) -> pa.Table:
        return self.spill.read(self.start, self.size, self.rows, columns)


Spilled = _Held | _Written
