"""The rows of a fit, which are read a block at a time and so need not fit in memory."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from labelmill_models.classes import outputs_for
from labelmill_models.inputs import Features, Labels

BLOCK_ROWS = 131_072
BLOCK_BYTES = 256 << 20
BYTES_FOR_A_LOGIT = 32  # with its label, its weight and its averages
USUAL_TOWERS = 8
STRIPE_ROWS = 256  # consecutive rows that go to one block
MIN_STRIPES = 16  # in a block
SAMPLED_GOLD = 4000
COUNTED_CELLS = 4_000_000  # of votes, at once


class Dataset(ABC):
    """Checked rows. Only the arrays named here are held for all of them."""

    classes: int
    widths: tuple[int, int]  # dense features, and columns of the bag
    longest_bag: int
    gold: np.ndarray  # (rows,), with -1 for none
    voted: np.ndarray  # (rows,): whether any source votes
    vote_counts: np.ndarray  # (classes, sources)

    @abstractmethod
    def read(self, rows: np.ndarray) -> "Arrays":
        """The rows with these numbers. Several threads may call it at once."""

    def keep(self, name: str, values: np.ndarray) -> ArrayLike:
        """Hold what a fit knows of a block until its next turn, in place of any earlier values of this name."""
        return values

    def __len__(self) -> int:
        return len(self.gold)

    @property
    def sources(self) -> int:
        return self.vote_counts.shape[1]

    def row_bytes(self, towers: int = USUAL_TOWERS) -> int:
        """Roughly what a row takes in training."""
        logits = towers * outputs_for(self.classes)
        return 4 * self.widths[0] + 8 * self.longest_bag + self.sources + BYTES_FOR_A_LOGIT * logits

    def block_rows(self, towers: int = USUAL_TOWERS) -> int:
        return int(np.clip(BLOCK_BYTES // self.row_bytes(towers), 1, BLOCK_ROWS))

    def split(self, towers: int = USUAL_TOWERS, workers: int = 1) -> "Split":
        """The fewest blocks that keep within the limits, and give each worker as many."""
        return Split(len(self), blocks=workers * math.ceil(len(self) / self.block_rows(towers) / workers))

    @cached_property
    def sample(self) -> "Arrays":
        """One block and some gold, from which a fit chooses its settings. Of few rows, it is all of them."""
        with_gold = np.flatnonzero(self.gold >= 0)
        with_gold = with_gold[:: 1 + len(with_gold) // SAMPLED_GOLD]
        return self.read(np.union1d(self.split().rows_of(0), with_gold))


class Split:
    """Deals stripes of rows to the blocks in turn, so that each block is a fair sample of every day.

    >>> Split(rows=7, blocks=2).rows_of(1).tolist()
    [1, 3, 5]
    """

    def __init__(self, rows: int, blocks: int) -> None:
        self.blocks = blocks
        self._rows = rows
        self._stripe = int(np.clip(rows // (blocks * MIN_STRIPES), 1, STRIPE_ROWS))
        self.largest = len(self.rows_of(0))

    def rows_of(self, block: int) -> np.ndarray:
        first = block % self._rows * self._stripe  # with more workers than rows, some share one
        starts = np.arange(first, self._rows, self.blocks * self._stripe)
        rows = (starts[:, None] + np.arange(self._stripe)).ravel()
        return rows[rows < self._rows]


class Arrays(Dataset):
    """Rows that are in memory."""

    def __init__(self, features: Features, labels: Labels) -> None:
        self.features = features
        self.labels = labels
        self.classes = labels.classes
        self.widths = features.widths
        self.longest_bag = features.longest_bag()
        self.gold = labels.gold

    def read(self, rows: np.ndarray) -> "Arrays":
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(self))):
            return self
        return Arrays(self.features[rows], self.labels[rows])

    @cached_property
    def voted(self) -> np.ndarray:  # type: ignore[override]
        return self.labels.votes.max(axis=1) >= 0

    @cached_property
    def vote_counts(self) -> np.ndarray:  # type: ignore[override]
        votes = self.labels.votes
        counts = np.zeros((self.classes + 1, votes.shape[1]), int)  # the first row counts abstains
        for part in np.array_split(votes, 1 + votes.size // COUNTED_CELLS):
            cells = (part.astype(int) + 1) * votes.shape[1] + np.arange(votes.shape[1])
            counts += np.bincount(cells.ravel(), minlength=counts.size).reshape(counts.shape)
        return counts[1:]


class VotedRows(Dataset):
    """Those of a dataset's rows that have a vote."""

    def __init__(self, whole: Dataset) -> None:
        self._whole = whole
        self._rows = np.flatnonzero(whole.voted)
        self.classes = whole.classes
        self.widths = whole.widths
        self.longest_bag = whole.longest_bag
        self.gold = whole.gold[self._rows]
        self.voted = whole.voted[self._rows]
        self.vote_counts = whole.vote_counts

    def read(self, rows: np.ndarray) -> Arrays:
        return self._whole.read(self._rows[rows])

    def keep(self, name: str, values: np.ndarray) -> ArrayLike:
        return self._whole.keep(name, values)


def check_unvoted(data: Dataset, unvoted: str) -> None:
    """The votes must cover two classes, with those that `unvoted` implies."""
    if unvoted not in ("ignore", "negative"):
        raise ValueError(f"unvoted must be 'ignore' or 'negative', got {unvoted!r}.")
    voted_for = set(np.flatnonzero(data.vote_counts.any(axis=1)).tolist())
    if unvoted == "negative" and not data.voted.all():
        voted_for.add(0)
    if len(voted_for) < 2:
        raise ValueError(
            f"every vote is for class {max(voted_for, default=0)}. Add a source that votes otherwise, "
            "or pass unvoted='negative' if a row with no votes is negative."
        )
