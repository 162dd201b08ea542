"""What the encode step stores beside the training rows: an index of them, and the rows for the gate."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

if TYPE_CHECKING:
    from labelmill_models.inputs import Features

LABELS_FILE = "labels.npz"


@dataclass(frozen=True)
class Matrices:
    """Encoded rows: dense values of shape (rows, width), and a bag of shape (rows, vocabulary)."""

    dense: np.ndarray
    bag: sp.csr_array

    def features(self) -> "Features":
        from labelmill_models.inputs import Features  # this starts TensorFlow, which encoding has no need of

        return Features(self.dense, self.bag)

    def save(self, folder: Path, name: str) -> None:
        np.save(folder / f"{name}.dense.npy", self.dense)
        sp.save_npz(folder / f"{name}.bag.npz", self.bag, compressed=False)

    @classmethod
    def load(cls, folder: Path, name: str) -> "Matrices":
        return cls(np.load(folder / f"{name}.dense.npy"), sp.csr_array(sp.load_npz(folder / f"{name}.bag.npz")))


@dataclass(frozen=True, kw_only=True)
class RowIndex:
    """What training holds in memory of all its rows."""

    gold: np.ndarray  # (rows,), with -1 for none
    voted: np.ndarray  # (rows,)
    vote_counts: np.ndarray  # (classes, sources)
    widths: tuple[int, int]  # dense values, and tokens in the vocabulary
    longest_bag: int

    def save(self, folder: Path, keys: np.ndarray) -> None:
        np.savez(folder / LABELS_FILE, allow_pickle=False, keys=keys, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "RowIndex":
        with np.load(folder / LABELS_FILE) as stored:
            return cls(
                gold=stored["gold"],
                voted=stored["voted"],
                vote_counts=stored["vote_counts"],
                widths=tuple(stored["widths"].tolist()),
                longest_bag=int(stored["longest_bag"]),
            )


def training_keys(folder: Path) -> np.ndarray:
    """The keys of the training rows' ids."""
    with np.load(folder / LABELS_FILE) as labels:
        return labels["keys"]
