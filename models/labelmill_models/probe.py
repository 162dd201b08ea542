"""Linear towers, solved outright. Each row's prediction comes from a fit that did not see its label."""

import numpy as np
import scipy.sparse as sp

from labelmill_models.inputs import Features

FOLDS = 3
BAG_PENALTY = 2.0
BAG_ITERATIONS = 8
MAX_DENSE = 1200  # wider features are projected down to this


def scaling(dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and the factor that standardises it. Columns within [0, 1] keep their scale."""
    sample = dense[:: max(1, len(dense) // 50_000)].astype(np.float64)
    deviation = sample.std(axis=0)
    bounded = (sample.min(axis=0) >= 0) & (sample.max(axis=0) <= 1)
    factor = np.where(deviation > 0, 1 / np.where(bounded | (deviation == 0), 1, deviation), 0)
    return sample.mean(axis=0).astype(np.float32), factor.astype(np.float32)


class Probe:
    """Ridge regression from the features to any targets: leave-one-out if dense, by folds for a bag."""

    def __init__(self, features: Features) -> None:
        mean, factor = scaling(features.dense)
        dense = (features.dense.astype(np.float32) - mean) * factor
        if dense.shape[1] > MAX_DENSE:
            directions = np.random.default_rng(0).standard_normal((dense.shape[1], MAX_DENSE), np.float32)
            dense = dense @ directions / np.float32(MAX_DENSE**0.5)
        spread, axes = np.linalg.eigh((dense.T @ dense).astype(np.float64))
        self._spread = np.maximum(spread, 0).astype(np.float32)
        self._rotated = dense @ axes.astype(np.float32)
        self._squared = self._rotated**2
        self._bag = features.bag
        self.variance = float(spread.sum() / len(features))  # of the dense features, in total

    def dense(self, targets: np.ndarray, penalty: float) -> np.ndarray:
        targets = targets - targets.mean(axis=0)
        shrink = 1 / (self._spread + np.float32(penalty))
        fitted = self._rotated @ (shrink[:, None] * (self._rotated.T @ targets))
        leverage = np.minimum(self._squared @ shrink, 0.999)[:, None]
        return (fitted - leverage * targets) / (1 - leverage)

    def predict(self, targets: np.ndarray, penalty: float) -> np.ndarray:
        predicted = self.dense(targets, penalty)
        if self._bag.shape[1] and len(targets) >= FOLDS:
            residual = targets - targets.mean(axis=0) - predicted
            fold = np.arange(len(targets)) % FOLDS
            for held in (fold == number for number in range(FOLDS)):
                centre = self._bag[~held].mean(axis=0)
                weights = _solve(self._bag[~held], centre, residual[~held])
                predicted[held] += self._bag[held] @ weights - centre @ weights
        return predicted


def _solve(bag: sp.csr_array, centre: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Conjugate gradients on every column of `targets` at once, which SciPy's solver does not offer."""
    transposed, rows = bag.T.tocsr(), bag.shape[0]
    penalty = np.float32(BAG_PENALTY * max(float(bag.data @ bag.data) / rows, 1e-9))
    residual = transposed @ (targets - targets.mean(axis=0))
    weights, direction = np.zeros_like(residual), residual.copy()
    size = (residual**2).sum(axis=0) + 1e-20
    for _ in range(BAG_ITERATIONS):
        image = transposed @ (bag @ direction - centre @ direction) + penalty * direction
        step = size / ((direction * image).sum(axis=0) + 1e-20)
        weights += step * direction
        residual -= step * image
        size, previous = (residual**2).sum(axis=0) + 1e-20, size
        direction = residual + size / previous * direction
    return weights
