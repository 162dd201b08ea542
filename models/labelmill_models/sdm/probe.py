"""Ridge regression as a cheap stand-in for a tower. Each row's prediction comes from a fit without its label."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from labelmill_models.inputs import Features
from labelmill_models.nn.penalties import MIN_BAG_RIDGE, Ridge
from labelmill_models.nn.scaling import scaling

FOLDS = 3
MAX_BAG_RIDGE = 100.0
TRIAL_BAG_RIDGE = 5.0  # under which to measure how much a bag explains
NOISE_TO_PENALTY = 0.6
BAG_ITERATIONS = 6
MAX_DENSE = 1200  # wider features are projected down to this
MAX_LEVERAGE = 0.999
DENSE_RIDGES = np.array([0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000])  # times the features' total variance
MAX_RIDGE_SHARE = 0.2  # of the largest eigenvalue
BAG_COMPONENTS = 128
COMPONENT_ENTRIES = 1_000_000  # of a bag, from which its components are found
SMOOTHING = 3.0


class Probe:
    """Ridge regression from the features to any targets: leave-one-out if dense, by folds for a bag.

    `factor` scales the dense features in place of their own standardisation.
    """

    def __init__(self, features: Features, factor: np.ndarray | np.float32 | None = None) -> None:
        mean, own_factor = scaling(features.dense)
        if factor is None:
            factor = own_factor
        dense = (features.dense.astype(np.float32) - mean) * factor
        if dense.shape[1] > MAX_DENSE:
            directions = np.random.default_rng(0).standard_normal((dense.shape[1], MAX_DENSE), np.float32)
            dense = dense @ directions / np.float32(MAX_DENSE**0.5)
        eigenvalues, eigenvectors = np.linalg.eigh((dense.T @ dense).astype(np.float64))
        self._eigenvalues = np.maximum(eigenvalues, 0).astype(np.float32)
        self._rotated = dense @ eigenvectors.astype(np.float32)
        self._squared = self._rotated**2
        self._bag = features.bag
        self.variance = float(eigenvalues.sum() / len(features))  # of the dense features, in total

    def dense(self, targets: np.ndarray, penalty: float) -> np.ndarray:
        """Leave-one-out predictions of each column of `targets`, about its mean."""
        centred = targets - targets.mean(axis=0)
        shrinkage = 1 / (self._eigenvalues + np.float32(penalty))
        slopes = shrinkage[:, None] * (self._rotated.T @ centred)
        fitted = self._rotated @ slopes
        leverage = np.minimum(self._squared @ shrinkage, MAX_LEVERAGE)[:, None]
        return (fitted - leverage * centred) / (1 - leverage)

    def predict(self, targets: np.ndarray, ridge: Ridge) -> np.ndarray:
        """The dense features' predictions, plus the bag's of what they leave."""
        predicted = self.dense(targets, ridge.dense)
        if self._bag.shape[1]:
            predicted += self.bag(targets - predicted, np.ones_like(targets), ridge.bag)
        return predicted

    def bag(self, targets: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
        """`weights` says what each row counts for in each column's fit. Predictions are about the mean."""
        predicted = np.zeros_like(targets)
        if len(targets) < FOLDS:
            return predicted
        fold = np.arange(len(targets)) % FOLDS
        for number in range(FOLDS):
            held_out = fold == number
            slopes, offsets = _solve(self._bag[~held_out], targets[~held_out], weights[~held_out], penalty)
            predicted[held_out] = self._bag[held_out] @ slopes + offsets
        return predicted

    def best_ridge(self, targets: np.ndarray, rows_in_all: int) -> Ridge:
        """The penalties under which each group of `targets`, (rows, groups, outputs), is best foretold by the others.

        Copying a rule earns nothing here, as it would on that rule's own held-out votes.
        """
        centred = targets - targets.mean(axis=0)

        def fit(penalty: float) -> float:
            own = self.dense(centred.reshape(len(centred), -1), penalty).reshape(centred.shape)
            if targets.shape[1] == 1:
                return -float(((own - centred) ** 2).mean())
            others = own.sum(axis=1, keepdims=True) - own
            deviations = np.sqrt((others**2).mean(axis=(0, 2))) + 1e-9
            return float(((others * centred).mean(axis=(0, 2)) / deviations).sum())

        candidates = DENSE_RIDGES * max(self.variance, 1)
        dense = float(max(candidates, key=fit) if self.variance else candidates[0])
        most = max(MAX_RIDGE_SHARE * float(self._eigenvalues.max(initial=0)), candidates[0])
        bag = self.bag_penalty(centred.sum(axis=1))  # with no dense features, as in the towers' view of the bag
        return Ridge(min(dense, most) / len(targets) * rows_in_all, bag)

    def bag_penalty(self, residual: np.ndarray) -> float:
        """A penalty in step with the ratio of noise to what the bag explains of `residual`."""
        if not self._bag.shape[1]:
            return MIN_BAG_RIDGE
        from_bag = self.bag(residual, np.ones_like(residual), TRIAL_BAG_RIDGE)
        correlation = float((residual * from_bag).mean() / max(residual.std() * from_bag.std(), 1e-12))
        r2 = max(correlation, 1e-3) ** 2
        return float(np.clip(NOISE_TO_PENALTY * (1 - r2) / r2, MIN_BAG_RIDGE, MAX_BAG_RIDGE))


class Smoother:
    """Replaces a row's values with those of rows like it. A bag enters by its leading components, for speed."""

    def __init__(self, features: Features) -> None:
        mean, factor = scaling(features.dense)
        parts = [(features.dense.astype(np.float32) - mean) * factor]
        if features.bag.nnz:
            sample = features.bag[:: 1 + features.bag.nnz // COMPONENT_ENTRIES]
            size = min(BAG_COMPONENTS, *sample.shape)
            components = randomized_svd(sample, size, n_oversamples=0, n_iter=1, random_state=0)[2]
            parts.append(features.bag @ components.T)
        dense = np.hstack([part / np.sqrt(part.var(axis=0).sum() + np.float32(1e-12)) for part in parts])
        self._probe = Probe(Features(dense, sp.csr_array((len(dense), 0))), factor=np.float32(1))

    def predict(self, values: np.ndarray) -> np.ndarray:
        flat = values.reshape(len(values), -1)
        return (flat.mean(axis=0) + self._probe.dense(flat, SMOOTHING)).reshape(values.shape)


def _solve(bag: sp.csr_array, targets: np.ndarray, weights: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and offsets, by conjugate gradients on every column of `targets` at once, which SciPy does not offer."""

    def weighted_mean(columns: np.ndarray) -> np.ndarray:
        return (weights * columns).sum(axis=0) / (weights.sum(axis=0) + 1e-12)

    def onto_tokens(columns: np.ndarray) -> np.ndarray:
        return bag.T @ (weights * (columns - weighted_mean(columns)))

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second) + 1e-20

    squared_length = max(float(bag.data @ bag.data) / bag.shape[0], 1e-9)
    penalty = np.float32(ridge * squared_length)
    residual = onto_tokens(targets)
    slopes = np.zeros_like(residual)
    direction = residual.copy()
    squared_norm = dot(residual, residual)
    for _ in range(BAG_ITERATIONS):
        product = onto_tokens(bag @ direction) + penalty * direction
        step = squared_norm / dot(direction, product)
        slopes += step * direction
        residual -= step * product
        previous = squared_norm
        squared_norm = dot(residual, residual)
        direction = residual + squared_norm / previous * direction
    return slopes, -weighted_mean(bag @ slopes)
