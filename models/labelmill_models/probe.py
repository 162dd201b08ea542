"""Linear towers, solved outright. Each row's prediction comes from a fit that did not see its label."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from labelmill_models.inputs import Features

FOLDS = 3
SCALING_ROWS = 10_000
MIN_BAG_PENALTY, MAX_BAG_PENALTY, NOISE_TO_PENALTY = 1.5, 100.0, 0.6
BAG_ITERATIONS = 6
MAX_DENSE = 1200  # wider features are projected down to this


class Ridge(NamedTuple):
    """Penalties on the weights, against squared error summed over the rows."""

    dense: float
    bag: float = MIN_BAG_PENALTY  # for bags of unit length


def scaling(dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and the factor that standardises it. Columns within [0, 1] keep their scale."""
    sample = dense[:: max(1, len(dense) // SCALING_ROWS)].astype(np.float64)
    deviation = sample.std(axis=0)
    bounded = (sample.min(axis=0) >= 0) & (sample.max(axis=0) <= 1)
    factor = np.where(deviation > 0, 1 / np.where(bounded | (deviation == 0), 1, deviation), 0)
    return sample.mean(axis=0).astype(np.float32), factor.astype(np.float32)


class Probe:
    """Ridge regression from the features to any targets: leave-one-out if dense, by folds for a bag."""

    def __init__(self, features: Features, factor: np.ndarray | None = None) -> None:
        mean, own_factor = scaling(features.dense)
        dense = (features.dense.astype(np.float32) - mean) * (own_factor if factor is None else factor)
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

    def predict(self, targets: np.ndarray, ridge: Ridge) -> np.ndarray:
        predicted = self.dense(targets, ridge.dense)
        if self._bag.shape[1]:
            predicted += self.bag(targets - predicted, np.ones_like(targets), ridge.bag)
        return predicted

    def bag(self, targets: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
        """`weights` says what each row counts for in each column's fit. Predictions are about the mean."""
        predicted, fold = np.zeros_like(targets), np.arange(len(targets)) % FOLDS
        for held in (fold == number for number in range(FOLDS) if len(targets) >= FOLDS):
            slopes, offsets = _solve(self._bag[~held], targets[~held], weights[~held], penalty)
            predicted[held] = self._bag[held] @ slopes + offsets
        return predicted

    def bag_penalty(self, target: np.ndarray, dense: float) -> float:
        """A penalty in step with the ratio of noise to what the bag explains, beyond the dense features."""
        if not self._bag.shape[1]:
            return MIN_BAG_PENALTY
        column = target[:, None] - target.mean()
        base = self.dense(column, dense)
        left, gained = column - base, self.predict(column, Ridge(dense, 5.0)) - base
        explained = max(float((left * gained).mean() / max(left.std() * gained.std(), 1e-12)), 1e-3) ** 2
        return float(np.clip(NOISE_TO_PENALTY * (1 - explained) / explained, MIN_BAG_PENALTY, MAX_BAG_PENALTY))


def _solve(bag: sp.csr_array, targets: np.ndarray, weights: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Conjugate gradients on every column of `targets` at once, which SciPy's solver does not offer."""

    def mean(columns: np.ndarray) -> np.ndarray:
        return (weights * columns).sum(axis=0) / (weights.sum(axis=0) + 1e-12)

    def back(columns: np.ndarray) -> np.ndarray:
        return bag.T @ (weights * (columns - mean(columns)))

    penalty = np.float32(ridge * max(float(bag.data @ bag.data) / bag.shape[0], 1e-9))
    residual = back(targets)
    slopes, direction = np.zeros_like(residual), residual.copy()
    size = np.einsum("ij,ij->j", residual, residual) + 1e-20
    for _ in range(BAG_ITERATIONS):
        image = back(bag @ direction) + penalty * direction
        step = size / (np.einsum("ij,ij->j", direction, image) + 1e-20)
        slopes += step * direction
        residual -= step * image
        size, previous = np.einsum("ij,ij->j", residual, residual) + 1e-20, size
        direction = residual + size / previous * direction
    return slopes, -mean(bag @ slopes)
