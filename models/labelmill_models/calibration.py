"""Platt scaling: a slope and an offset that turn logits into probabilities without changing their order."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

MIN_SPREAD, MAX_SPREAD = 0.05, 4.0  # the deviation of the scaled logits: more would round scores to 0 and 1


def platt(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope is always positive, and a weak prior keeps both finite on separable or one-class targets."""
    mean, deviation = float(logits.mean()), max(float(logits.std()), 1e-3)
    standard = (logits.astype(np.float64) - mean) / deviation

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, pull = point[0] * standard + point[1], np.array([0.25 * (point[0] - 1), 0.05 * point[1]])
        error = weights * (expit(scaled) - targets)
        loss = weights @ (np.logaddexp(0, scaled) - scaled * targets) + pull @ (point - [1, 0]) / 2
        return float(loss), np.array([error @ standard, error.sum()]) + pull

    slope, offset = minimize(objective, [1.0, 0.0], jac=True, bounds=[(MIN_SPREAD, MAX_SPREAD), (None, None)]).x
    return slope / deviation, offset - slope * mean / deviation
