"""Standardising dense features."""

import numpy as np

SCALING_ROWS = 10_000


def scaling(dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and the factor that standardises it.

    A column within [0, 1] keeps its scale, and a constant one gets the factor 0.

    >>> mean, factor = scaling(np.array([[0, 0, 7], [8, 1, 7]]))
    >>> mean.tolist(), factor.tolist()
    ([4.0, 0.5, 7.0], [0.25, 1.0, 0.0])
    """
    stride = max(1, len(dense) // SCALING_ROWS)
    sample = dense[::stride].astype(np.float64)
    deviation = sample.std(axis=0)
    bounded = (sample.min(axis=0) >= 0) & (sample.max(axis=0) <= 1)
    scale = np.where(bounded, 1, deviation)
    factor = np.divide(1, scale, out=np.zeros_like(scale), where=deviation > 0)
    return sample.mean(axis=0).astype(np.float32), factor.astype(np.float32)
