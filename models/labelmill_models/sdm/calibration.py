"""Scaling logits of shape (rows, outputs) into probabilities: one slope, and an offset for each output."""

import numpy as np
from scipy.optimize import minimize, nnls

from labelmill_models.classes import log_loss, probabilities, to_classes

# The standard deviation of the scaled logits. More than the maximum would round scores to 0 and 1.
MIN_DEVIATION = 0.05
MAX_DEVIATION = 4.0
PRIOR_DEVIATION = 1.5
OFFSET_PRECISION = 0.05
CENTRING = 0.4
SHARE_FLOOR = 0.05  # of an equal share


def deviation_of(logits: np.ndarray) -> float:
    """Adding one number to all of a row's logits changes nothing, unless there is a single output."""
    differences = logits - logits.mean(axis=1, keepdims=True) if logits.shape[1] > 1 else logits
    return max(float(differences.var(axis=0).mean()) ** 0.5, 1e-3)


def centring(logits: np.ndarray) -> np.ndarray:
    """Offsets that take part of each class's mean logit away.

    A model that fits its rows closely still favours the classes of broad rules, however the classes were weighted.
    Taking all of the mean away would assume that the classes are equally common.
    """
    return -CENTRING * logits.mean(axis=0)


def platt(
    logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, precision: float = 0.25
) -> tuple[float, np.ndarray]:
    """The slope is always positive, and a normal prior of this `precision` steadies it where the targets are few."""
    outputs = logits.shape[1]
    mean = logits.mean(axis=0)
    deviation = deviation_of(logits)
    standardised = (logits.astype(np.float64) - mean) / deviation
    prior_mean = np.array([PRIOR_DEVIATION] + [0] * outputs)
    prior_precision = np.array([precision] + [OFFSET_PRECISION] * outputs)

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = point[0] * standardised + point[1:]
        residuals = weights[:, None] * (probabilities(scaled) - targets)
        gradient = np.append((residuals * standardised).sum(), residuals.sum(axis=0))
        prior_gradient = prior_precision * (point - prior_mean)
        prior_loss = prior_gradient @ (point - prior_mean) / 2
        return float(weights @ log_loss(scaled, targets) + prior_loss), gradient + prior_gradient

    bounds = [(MIN_DEVIATION, MAX_DEVIATION)] + [(None, None)] * outputs
    point = minimize(loss_and_gradient, prior_mean, jac=True, bounds=bounds).x
    slope = point[0] / deviation
    return slope, point[1:] - slope * mean


def estimate_shares(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The classes' shares of all the rows, if the labelled rows of each class are typical of it.

    The mean prediction on all rows is then a mixture of those on each class's (Lipton et al. 2018).
    """
    predicted = to_classes(probabilities(logits)).astype(np.float64)
    by_class = to_classes(targets) * weights[:, None]
    mean_by_class = predicted.T @ by_class / np.maximum(by_class.sum(axis=0), 1e-12)
    shares = nnls(mean_by_class, predicted.mean(axis=0))[0] + SHARE_FLOOR / predicted.shape[1]
    return shares / shares.sum()


def fit_offsets(logits: np.ndarray, targets: np.ndarray, precision: float) -> np.ndarray:
    """The likeliest offsets. Their prior is normal near 0, with long tails for a class that the logits miss."""

    def loss_and_gradient(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        loss = log_loss(logits + offsets, targets).sum() + precision / 2 * np.log1p(offsets**2).sum()
        residuals = probabilities(logits + offsets) - targets
        return float(loss), residuals.sum(axis=0) + precision * offsets / (1 + offsets**2)

    return minimize(loss_and_gradient, np.zeros(logits.shape[1]), jac=True, method="L-BFGS-B").x
