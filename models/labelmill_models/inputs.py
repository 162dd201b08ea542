"""What the estimators take, checked once at the edge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

MAX_CLASSES = 2**15  # labels are held in 16 bits at most

Soft = Mapping[int, np.ndarray]  # by a source's column: (rows,), the probability of positive where it votes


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
        bag = self.bag[rows] if self.vocabulary else sp.csr_array((len(dense), 0))
        return Features(dense, bag)

    @property
    def dense_width(self) -> int:
        return self.dense.shape[1]

    @property
    def has_dense(self) -> bool:
        """Whether any dense value varies. A constant column must change nothing."""
        sample = self.dense[:: 1 + len(self) // 10_000]
        return bool((sample != sample[:1]).any())

    @property
    def vocabulary(self) -> int:
        return self.bag.shape[1]

    @property
    def widths(self) -> tuple[int, int]:
        return self.dense_width, self.vocabulary

    def longest_bag(self) -> int:
        lengths = np.diff(self.bag.indptr)
        return int(lengths.max(initial=1))

    def tensors(self, length: int | None = None) -> dict[str, np.ndarray]:
        """A network's inputs. Each bag is padded to `length` with tokens of weight 0."""
        arrays = {}
        if self.dense_width:
            arrays["dense"] = self.dense.astype(np.float32, copy=False)
        if self.vocabulary:
            lengths = np.diff(self.bag.indptr)
            filled = np.arange(length or self.longest_bag()) < lengths[:, None]
            arrays["tokens"] = np.zeros(filled.shape, np.int32)
            arrays["tokens"][filled] = self.bag.indices
            arrays["weights"] = np.zeros(filled.shape, np.float32)
            arrays["weights"][filled] = self.bag.data
        return arrays


def check_features(x: Any, widths: tuple[int, int] | None = None) -> Features:
    """An array becomes dense values, and a sparse matrix (TF-IDF, say) becomes a bag."""
    features = x if isinstance(x, Features) else _from_matrix(x)
    if widths is not None and widths != features.widths:
        raise ValueError(f"X has {features.widths} dense and sparse features, but the model was fitted on {widths}.")
    return features


def _from_matrix(x: Any) -> Features:
    sparse = sp.issparse(x)
    try:
        matrix = sp.csr_array(x, dtype=np.float32) if sparse else np.asarray(x, np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must hold numbers, but {error}. Encode categories and text first.") from None
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"X must have the shape (rows, features), got {matrix.shape}.")
    values = np.asarray(matrix.data if sparse else matrix)
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise ValueError("X holds NaN or infinity. Impute those values first.")
    no_columns = np.empty((matrix.shape[0], 0), np.float32)
    if sparse:
        return Features(dense=no_columns, bag=matrix)
    return Features(dense=matrix, bag=sp.csr_array(no_columns))


@dataclass(frozen=True, kw_only=True)
class Labels:
    """All that a fit is told of its rows' classes."""

    votes: np.ndarray  # (rows, sources)
    gold: np.ndarray  # (rows,)
    classes: int
    soft: Soft = field(default_factory=dict)

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        soft = {source: probabilities[rows] for source, probabilities in self.soft.items()}
        return Labels(votes=self.votes.take(rows, axis=0), gold=self.gold[rows], classes=self.classes, soft=soft)


def check_labels(votes: Any, gold: Any, rows: int, soft: Any = None, classes: Any = None) -> Labels:
    if classes is not None and not (isinstance(classes, Integral) and 2 <= int(classes) <= MAX_CLASSES):
        raise ValueError(f"classes must be a whole number of 2 or more, or None, got {classes!r}.")
    declared = None if classes is None else int(classes)
    votes = check_votes(votes, rows, declared)
    gold = check_gold(gold, rows, declared)
    count = declared or max(1, int(votes.max()), int(gold.max())) + 1
    return Labels(votes=votes, gold=gold, classes=count, soft=check_soft(soft, votes, count))


def check_votes(votes: Any, rows: int, classes: int | None = 2) -> np.ndarray:
    """A Snorkel label matrix: a column for each source, holding a class or -1 for no vote."""
    votes = np.asarray(votes)
    if votes.ndim != 2 or len(votes) != rows or not votes.size:
        raise ValueError(f"votes must have the shape ({rows}, sources), got {votes.shape}.")
    votes = _labels(votes, "votes", classes)
    if votes.max() < 0:
        raise ValueError("votes holds no vote: every entry is -1.")
    return votes


def check_soft(soft: Mapping[int, Any] | None, votes: np.ndarray, classes: int = 2) -> Soft:
    """A vote that has no probability is certain.

    >>> check_soft({0: [0.75, np.nan, 0.5]}, np.array([[1], [0], [-1]]))
    {0: array([0.75, 0.  ,  nan], dtype=float32)}
    """
    checked: dict[int, np.ndarray] = {}
    for source, given in (soft or {}).items():
        if not isinstance(source, Integral) or not 0 <= source < votes.shape[1] or classes > 2:
            raise ValueError(f"soft's keys must be columns of votes for two classes, got {source!r}.")
        probabilities = np.asarray(given, np.float32)
        if probabilities.shape != (len(votes),) or ((probabilities < 0) | (probabilities > 1)).any():
            raise ValueError(f"soft[{source}] must have the shape ({len(votes)},), and hold NaN or values from 0 to 1.")
        cast = votes[:, source]
        filled = np.where(np.isnan(probabilities), cast, probabilities)
        checked[int(source)] = np.where(cast >= 0, filled, np.nan).astype(np.float32)
    return checked


def check_gold(gold: Any, rows: int, classes: int | None = 2) -> np.ndarray:
    """True labels, with -1 where there is none."""
    gold = np.full(rows, -1, np.int8) if gold is None else np.asarray(gold)
    if gold.shape != (rows,):
        raise ValueError(f"gold must have the shape ({rows},), with -1 for no label, got {gold.shape}.")
    return _labels(gold, "gold", classes)


def check_steps(steps: Any) -> int | None:
    """A budget of training steps, or None for the method's own."""
    if steps is None:
        return None
    if not isinstance(steps, Integral) or int(steps) < 1:
        raise ValueError(f"steps must be a positive integer or None, got {steps!r}.")
    return int(steps)


def apply_unvoted(votes: np.ndarray, unvoted: str) -> np.ndarray:
    """With "negative", adds a last source that votes 0 wherever all the others are silent.

    >>> apply_unvoted(np.array([[1, -1], [-1, -1]]), "negative").tolist()
    [[1, -1, -1], [-1, -1, 0]]
    """
    if unvoted != "negative":
        return votes
    implied = np.where(votes.max(axis=1) < 0, 0, -1).astype(votes.dtype)
    return np.column_stack([votes, implied])


def _labels(values: np.ndarray, name: str, classes: int | None) -> np.ndarray:
    last = classes - 1 if classes else "the last"
    expected = f"{name} must hold -1 or a class from 0 to {last}"
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{expected}, got values of type {values.dtype}.")
    wrong = ~((values >= -1) & (values < (classes or MAX_CLASSES)))
    if values.dtype.kind == "f":
        wrong |= values != np.round(values)
    if wrong.any():
        raise ValueError(f"{expected}, got {values[wrong][0]}.")
    smallest_type = np.int8 if values.max(initial=0) < 128 else np.int16
    return values.astype(smallest_type, copy=False)
