"""Groups of sources: families of near-copies, and a few larger groups of whole families."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

COPY_CORRELATION = 0.8


def families(votes: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each source's family, which its mirror image joins too, and how many copies of it there are.

    >>> family, copies = families(np.array([[1, 1, 0, 1], [-1, -1, -1, 0], [0, 0, 1, -1], [1, 1, 0, -1]]), 2)
    >>> family.tolist(), copies.tolist()
    ([0, 0, 0, 1], [2, 2, 1, 1])
    """
    # A vote is 1 for its class, less an equal share of 1 from every class.
    covariance = -_covariance(votes >= 0) / classes
    for label in range(classes):
        sources = np.flatnonzero((votes == label).any(axis=0))
        covariance[np.ix_(sources, sources)] += _covariance(votes[:, sources] == label)
    deviation = np.sqrt(np.maximum(covariance.diagonal(), 1e-9))
    correlation = covariance / np.outer(deviation, deviation)
    family = connected_components(sp.csr_array(np.abs(correlation) > COPY_CORRELATION), directed=False)[1]
    return family, np.maximum((correlation > COPY_CORRELATION).sum(axis=1), 1), correlation < -COPY_CORRELATION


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
