"""Groups of sources: families of near-copies, and a few larger groups of whole families."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

COPY_CORRELATION = 0.8


class Families(NamedTuple):
    number: np.ndarray  # (sources,): near-copies share one, and so do mirror images
    copies: np.ndarray  # (sources,): how many near-copies a source has, with itself
    mirrors: np.ndarray  # (sources, sources): whether one votes against the other on nearly all their rows


def families(votes: np.ndarray, classes: int) -> Families:
    """
    >>> found = families(np.array([[1, 1, 0, 1], [-1, -1, -1, 0], [0, 0, 1, -1], [1, 1, 0, -1]]), 2)
    >>> found.number.tolist(), found.copies.tolist(), found.mirrors[2].tolist()
    ([0, 0, 0, 1], [2, 2, 1, 1], [True, True, False, False])
    """
    # A vote is 1 for its class, less an equal share of 1 from every class.
    covariance = -_covariance(votes >= 0) / classes
    for label in range(classes):
        sources = np.flatnonzero((votes == label).any(axis=0))
        covariance[np.ix_(sources, sources)] += _covariance(votes[:, sources] == label)
    deviation = np.sqrt(np.maximum(covariance.diagonal(), 1e-9))
    correlation = covariance / np.outer(deviation, deviation)
    return Families(
        number=connected_components(sp.csr_array(np.abs(correlation) > COPY_CORRELATION), directed=False)[1],
        copies=np.maximum((correlation > COPY_CORRELATION).sum(axis=1), 1),
        mirrors=correlation < -COPY_CORRELATION,
    )


def spread(family: np.ndarray, load: np.ndarray, most: int) -> np.ndarray:
    """Deal whole families into at most `most` groups of like load, and return each source's group.

    >>> spread(np.array([0, 1, 1, 2]), np.array([5.0, 1.0, 1.0, 2.0]), 2).tolist()
    [0, 1, 1, 1]
    """
    loads = np.bincount(family, load)
    totals = np.zeros(max(1, min(most, int(np.count_nonzero(loads)))))
    group = np.zeros(len(loads), int)
    for number in np.argsort(-loads, kind="stable"):
        group[number] = totals.argmin()
        totals[group[number]] += loads[number]
    return group[family]


def _covariance(indicators: np.ndarray) -> np.ndarray:
    centred = indicators - indicators.mean(axis=0, dtype=np.float32)
    return centred.T @ centred / len(centred)
