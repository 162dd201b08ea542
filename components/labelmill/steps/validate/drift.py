"""Drift: each column's values are put in bins that both days share, and the days' shares are compared.

The bins are quantiles, or the commonest values, so neither an outlier nor a rare value can move the figure.
"""

from statistics import NormalDist

import numpy as np
import pyarrow as pa

from labelmill.metrics.shares import shift
from labelmill.store.day import Day
from labelmill.store.rows import Rows
from labelmill.store.verdict import Finding, warn
from labelmill_serving.columns import KINDS, Kind

SAMPLE = 20_000
MIN_DRIFT_ROWS = 200
QUANTILES = 10
COMMON_VALUES = 20
LIMIT = 0.1  # the share of rows that have changed bins
FALSE_ALARMS = 0.01  # the chance that a day like its reference gets any warning


def check_drift(day: Day, reference: Day, kinds: dict[str, Kind]) -> list[Finding]:
    rows = min(day.summary.rows, reference.summary.rows)
    if rows < MIN_DRIFT_ROWS:
        message = f"Too few rows to measure drift: {rows}, and it takes {MIN_DRIFT_ROWS} on both days."
        return [warn("too_few_rows", None, message)]
    before = Rows.of([reference]).sample(SAMPLE).features(kinds)
    after = Rows.of([day]).sample(SAMPLE).features(kinds)
    certainty = NormalDist().inv_cdf(1 - FALSE_ALARMS / max(len(kinds), 1))
    findings = []
    for name, kind in kinds.items():
        both = pa.chunked_array(before[name].chunks + after[name].chunks)
        bins = bins_of(KINDS[kind].for_drift(both))
        counts = [np.bincount(part, minlength=bins.max() + 1) for part in np.split(bins, [len(before)])]
        moved = shift(*counts)
        if moved.distance >= LIMIT and moved.deviations > certainty:
            message = (
                f"Column {name!r} has drifted since {reference.date}: {moved.distance:.0%} of its rows have moved "
                f"to other values; the limit is {LIMIT:.0%}."
            )
            findings.append(warn("drift", name, message))
    return findings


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
