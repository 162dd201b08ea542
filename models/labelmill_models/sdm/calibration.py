"""Platt scaling: a slope and an offset that turn logits into probabilities without changing their order."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

# The standard deviation of the scaled logits. More than the maximum would round scores to 0 and 1.
MIN_DEVIATION = 0.05
MAX_DEVIATION = 4.0
PRIOR_DEVIATION = 1.5
OFFSET_PRECISION = 0.05


def platt(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, precision: float = 0.25) -> tuple[float, float]:
    """The slope is always positive, and a normal prior of this `precision` steadies it where the targets are few."""
    mean = float(logits.mean())
    deviation = max(float(logits.std()), 1e-3)
    standardised = (logits.astype(np.float64) - mean) / deviation
    prior_mean = np.array([PRIOR_DEVIATION, 0])
    prior_precision = np.array([precision, OFFSET_PRECISION])

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offset = point
        scaled = slope * standardised + offset
        log_loss = weights @ (np.logaddexp(0, scaled) - scaled * targets)
        residuals = weights * (expit(scaled) - targets)
        gradient = np.array([residuals @ standardised, residuals.sum()])
        prior_gradient = prior_precision * (point - prior_mean)
        prior_loss = prior_gradient @ (point - prior_mean) / 2
        return float(log_loss + prior_loss), gradient + prior_gradient

    bounds = [(MIN_DEVIATION, MAX_DEVIATION), (None, None)]
    slope, offset = minimize(loss_and_gradient, [1.0, 0.0], jac=True, bounds=bounds).x
    return slope / deviation, offset - slope * mean / deviation
