"""Platt scaling: a slope and an offset that turn logits into probabilities without changing their order."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

MIN_SPREAD, MAX_SPREAD = 0.05, 4.0  # the deviation of the scaled logits: more would round scores to 0 and 1
USUAL_SPREAD = 1.5


def platt(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, firmness: float = 0.25) -> tuple[float, float]:
    """The slope is always positive, and a prior of this `firmness` steadies it where the targets are few."""
    mean, deviation = float(logits.mean()), max(float(logits.std()), 1e-3)
    standard = (logits.astype(np.float64) - mean) / deviation

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, pull = point[0] * standard + point[1], np.array([firmness * (point[0] - USUAL_SPREAD), 0.05 * point[1]])
        error = weights * (expit(scaled) - targets)
        loss = weights @ (np.logaddexp(0, scaled) - scaled * targets) + pull @ (point - [USUAL_SPREAD, 0]) / 2
        return float(loss), np.array([error @ standard, error.sum()]) + pull

    slope, offset = minimize(objective, [1.0, 0.0], jac=True, bounds=[(MIN_SPREAD, MAX_SPREAD), (None, None)]).x
    return slope / deviation, offset - slope * mean / deviation
