"""What the estimators take, checked once at the edge."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Features:
    """Rows of dense values and a bag of tokens. Either part may have no columns."""

    dense: np.ndarray
    bag: sp.csr_array

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        numbered = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        dense = self.dense.take(np.asarray(rows), axis=0) if numbered else self.dense[rows]  # take is faster
        return Features(dense, self.bag[rows] if self.bag.shape[1] else sp.csr_array((len(dense), 0)))

    @property
    def widths(self) -> tuple[int, int]:
        return self.dense.shape[1], self.bag.shape[1]

    def longest_bag(self) -> int:
        return max(int(np.diff(self.bag.indptr).max(initial=0)), 1)

    def tensors(self, length: int | None = None) -> dict[str, np.ndarray]:
        """A network's inputs. Each bag is padded to `length` with tokens of weight 0."""
        arrays = {"dense": self.dense.astype(np.float32, copy=False)} if self.dense.shape[1] else {}
        if self.bag.shape[1]:
            filled = np.arange(length or self.longest_bag()) < np.diff(self.bag.indptr)[:, None]
            arrays["tokens"] = np.zeros(filled.shape, np.int32)
            arrays["weights"] = np.zeros(filled.shape, np.float32)
            arrays["tokens"][filled], arrays["weights"][filled] = self.bag.indices, self.bag.data
        return arrays


def check_features(x: Any, widths: tuple[int, int] | None = None) -> Features:
    """An array becomes dense values, and a sparse matrix (TF-IDF, say) becomes a bag."""
    if not isinstance(x, Features):
        try:
            matrix = sp.csr_array(x, dtype=np.float32) if sp.issparse(x) else np.asarray(x, np.float32)
        except (TypeError, ValueError) as error:
            raise ValueError(f"X must hold numbers, but {error}. Encode categories and text first.") from None
        if matrix.ndim != 2 or not matrix.shape[1]:
            raise ValueError(f"X must have the shape (rows, features), got {matrix.shape}.")
        if not np.isfinite(matrix.data if sp.issparse(matrix) else matrix).all():
            raise ValueError("X holds NaN or infinity. Impute those values first.")
        nothing = np.empty((matrix.shape[0], 0), np.float32)
        x = Features(nothing, matrix) if sp.issparse(matrix) else Features(matrix, sp.csr_array(nothing))
    if widths not in (None, x.widths):
        raise ValueError(f"X has {x.widths} dense and sparse features, but the model was fitted on {widths}.")
    return x


def check_votes(votes: Any, rows: int, classes: int | None = 2) -> np.ndarray:
    """A Snorkel label matrix: a column for each source, holding a class or -1 for no vote."""
    votes = np.asarray(votes)
    if votes.ndim != 2 or len(votes) != rows or not votes.size:
        raise ValueError(f"votes must have the shape ({rows}, sources), got {votes.shape}.")
    votes = _labels(votes, "votes", classes)
    if votes.max() < 0:
        raise ValueError("votes holds no vote: every entry is -1.")
    return votes


def check_gold(gold: Any, rows: int, classes: int | None = 2) -> np.ndarray:
    """True labels, with -1 where there is none."""
    gold = np.full(rows, -1, np.int8) if gold is None else np.asarray(gold)
    if gold.shape != (rows,):
        raise ValueError(f"gold must have the shape ({rows},), with -1 for no label, got {gold.shape}.")
    return _labels(gold, "gold", classes)


def apply_unvoted(votes: np.ndarray, unvoted: str) -> np.ndarray:
    """With "negative", adds a last source that votes 0 wherever all the others are silent.

    >>> apply_unvoted(np.array([[1, -1], [-1, -1]]), "negative").tolist()
    [[1, -1, -1], [-1, -1, 0]]
    """
    if unvoted not in ("ignore", "negative"):
        raise ValueError(f"unvoted must be 'ignore' or 'negative', got {unvoted!r}.")
    if unvoted == "negative":
        votes = np.column_stack([votes, np.where(votes.max(axis=1) < 0, 0, -1).astype(votes.dtype)])
    top = votes.max()
    if not ((votes >= 0) & (votes < top)).any():
        raise ValueError(
            f"every vote is for class {top}. Add a source that votes otherwise, "
            "or pass unvoted='negative' if a row with no votes is negative."
        )
    return votes


def _labels(values: np.ndarray, name: str, classes: int | None) -> np.ndarray:
    expected = f"{name} must hold -1 or a class from 0 to {classes - 1 if classes else 'the last'}"
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{expected}, got values of type {values.dtype}.")
    wrong = ~((values >= -1) & (values < (classes or 2**15)))
    if values.dtype.kind == "f":
        wrong |= values != np.round(values)
    if wrong.any():
        raise ValueError(f"{expected}, got {values[wrong][0]}.")
    return values.astype(np.int8 if values.max(initial=0) < 128 else np.int16, copy=False)
