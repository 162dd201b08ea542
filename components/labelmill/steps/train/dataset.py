"""The encoded window as the estimators read it, with a file for what they keep of it between rounds."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from labelmill.store.encoded_rows import read_rows
from labelmill.store.matrices import RowIndex
from labelmill_models.dataset import Arrays, Dataset
from labelmill_models.inputs import Labels, check_soft


@contextlib.contextmanager
def open_dataset(folder: Path) -> Iterator["StoredDataset"]:
    """`folder` is the encode step's. The scratch file is beside it and has no name, so a killed step leaves none."""
    with tempfile.TemporaryFile(dir=folder.parent) as scratch:
        yield StoredDataset(folder, scratch)


class StoredDataset(Dataset):
    def __init__(self, folder: Path, scratch: IO[bytes]) -> None:
        index = RowIndex.load(folder)
        self.classes = len(index.vote_counts)
        self.widths = index.widths
        self.longest_bag = index.longest_bag
        self.gold = index.gold
        self.voted = index.voted
        self.vote_counts = index.vote_counts
        self._folder = folder
        self._scratch = scratch
        self._lock = threading.Lock()
        self._offsets: dict[tuple[str, int], int] = {}  # by name and size

    def read(self, rows: np.ndarray) -> Arrays:
        piece = read_rows(self._folder, rows, self.widths[1], self.sources)
        soft = check_soft(piece.soft, piece.votes, self.classes)
        labels = Labels(votes=piece.votes, gold=self.gold[rows], classes=self.classes, soft=soft)
        return Arrays(piece.matrices.features(), labels)

    def keep(self, name: str, values: np.ndarray) -> "Kept":
        with self._lock:
            offset = self._offsets.setdefault((name, values.nbytes), self._scratch.seek(0, os.SEEK_END))
            self._scratch.seek(offset)
            self._scratch.write(values.tobytes())
            self._scratch.flush()
        return Kept(self._scratch, offset, values.nbytes, values.dtype, values.shape)


@dataclass(frozen=True)
class Kept:
    """An array in the scratch file, which NumPy reads when it needs the values."""

    file: IO[bytes]
    offset: int
    size: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.frombuffer(os.pread(self.file.fileno(), self.size, self.offset), self.dtype).reshape(self.shape)
