"""The encoded window, as the encode step stores it for the steps that train."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
import scipy.sparse as sp

from labelmill_serving.repository.history import Metric

if TYPE_CHECKING:
    from labelmill_models.inputs import Features

LABELS_FILE = "labels.npz"
SOFT = "soft_"  # and then a source's place, as the name of an array in that file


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


@dataclass(frozen=True)
class EncodedWindow:
    training: Matrices
    votes: np.ndarray  # (training rows, sources)
    gold: np.ndarray  # (training rows,), with -1 for none
    keys: np.ndarray  # of the training rows' ids
    for_the_gate: dict[Metric, Matrices]  # the rows of `Window.for_the_gate`
    soft: dict[int, np.ndarray] = field(default_factory=dict)  # as the estimators take it

    def save(self, folder: Path) -> None:
        self.training.save(folder, "training")
        soft = {f"{SOFT}{place}": probabilities for place, probabilities in self.soft.items()}
        np.savez(folder / LABELS_FILE, allow_pickle=False, votes=self.votes, gold=self.gold, keys=self.keys, **soft)
        for metric, rows in self.for_the_gate.items():
            rows.save(folder, metric)

    @classmethod
    def load(cls, folder: Path) -> "EncodedWindow":
        with np.load(folder / LABELS_FILE) as labels:
            return cls(
                training=Matrices.load(folder, "training"),
                votes=labels["votes"],
                gold=labels["gold"],
                keys=labels["keys"],
                for_the_gate={metric: Matrices.load(folder, metric) for metric in get_args(Metric)},
                soft={int(name.removeprefix(SOFT)): labels[name] for name in labels if name.startswith(SOFT)},
            )


def training_keys(folder: Path) -> np.ndarray:
    """`EncodedWindow.keys`, without reading the rest."""
    with np.load(folder / LABELS_FILE) as labels:
        return labels["keys"]
