"""How far apart two samples are, on bins that they share.

The bins are quantiles, or the commonest values, so neither an outlier nor a rare value can move the figure.
"""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

QUANTILES = 10
COMMON_VALUES = 20


class Shift(NamedTuple):
    distance: float  # total variation: the share of rows that would have to change bins
    deviations: float  # how far past chance that is, as a standard score


def shift(before: pa.ChunkedArray, after: pa.ChunkedArray) -> Shift:
    """Compare two samples of numbers or of strings, by a chi-squared test on their bins.

    >>> round(shift(pa.chunked_array([["a", "b"] * 5]), pa.chunked_array([["a"] * 2 + ["b"] * 8])).distance, 2)
    0.3
    """
    _, bins = np.unique(bins_of(pa.chunked_array(before.chunks + after.chunks)), return_inverse=True)
    counts = np.array([np.bincount(part, minlength=bins.max() + 1) for part in np.split(bins, [len(before)])], float)
    rows = counts.sum(axis=1, keepdims=True)
    shares = counts / rows
    freedom = counts.shape[1] - 1
    if not freedom:
        return Shift(distance=0, deviations=0)
    expected = rows * counts.sum(axis=0) / rows.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    variance = 2 / (9 * freedom)  # Wilson and Hilferty: the cube root of a chi-squared variable is nearly normal
    deviations = ((statistic / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance)
    return Shift(distance=float(np.abs(shares[0] - shares[1]).sum() / 2), deviations=float(deviations))


def bins_of(values: pa.ChunkedArray) -> np.ndarray:
    """Each value's bin. Bin 0 holds the missing ones.

    >>> bins_of(pa.chunked_array([["b", "a", None, "a"]])).tolist()
    [2, 1, 0, 1]
    """
    present = values.is_valid().to_numpy()
    bins = np.zeros(len(values), int)
    if present.any():
        known = values.drop_null().to_numpy()
        bins[present] = 1 + (_by_frequency(known) if known.dtype == object else _by_quantile(known))
    return bins


def _by_frequency(values: np.ndarray) -> np.ndarray:
    codes = pa.array(values).dictionary_encode().indices.to_numpy()
    rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(rank[codes], COMMON_VALUES)


def _by_quantile(values: np.ndarray) -> np.ndarray:
    """A value that fills a quantile by itself, such as a flag's 0, is a bin of its own."""
    edges = np.quantile(values, np.linspace(0, 1, QUANTILES + 1), method="nearest")
    repeated = np.unique(edges[1:][edges[1:] == edges[:-1]])
    return np.searchsorted(np.unique(edges[1:-1]), values, "left") + np.searchsorted(repeated, values, "right")
