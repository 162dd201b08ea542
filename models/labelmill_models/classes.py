"""Any number of classes in one form. The last axis of logits and of targets is the network's `outputs`.

Two classes have one output: the positive class's logit, against the other's fixed at 0. More have one each.
"""

import numpy as np
from scipy.special import expit, log_softmax, softmax


def outputs_for(classes: int) -> int:
    return 1 if classes == 2 else classes


def to_outputs(shares: np.ndarray) -> np.ndarray:
    """(..., classes) -> (..., outputs)"""
    return shares[..., -outputs_for(shares.shape[-1]) :]


def to_classes(shares: np.ndarray) -> np.ndarray:
    """(..., outputs) -> (..., classes)

    >>> to_classes(np.array([[0.25]])).tolist()
    [[0.75, 0.25]]
    """
    return np.concatenate([1 - shares, shares], axis=-1) if shares.shape[-1] == 1 else shares


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """Labels as targets, with a last axis of outputs. A label of -1 is all 0."""
    return (labels[..., None] == to_outputs(np.arange(classes))).astype(np.float32)


def likeliest(shares: np.ndarray) -> np.ndarray:
    return (shares[..., 0] > 0.5).astype(np.int8) if shares.shape[-1] == 1 else shares.argmax(axis=-1)


def probabilities(logits: np.ndarray) -> np.ndarray:
    return expit(logits) if logits.shape[-1] == 1 else softmax(logits, axis=-1)


def logits_of(shares: np.ndarray) -> np.ndarray:
    """The logits that give these shares of the classes: (classes,) -> (outputs,)

    >>> probabilities(logits_of(np.array([0.5, 0.3, 0.2]))).round(2).tolist()
    [0.5, 0.3, 0.2]
    """
    logs = np.log(shares)
    return logs[1:] - logs[0] if len(shares) == 2 else logs - logs.mean()


def log_loss(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Cross-entropy, without the last axis."""
    if logits.shape[-1] > 1:
        return -(targets * log_softmax(logits, axis=-1)).sum(axis=-1)
    return (np.maximum(logits, 0) - logits * targets + np.log1p(np.exp(-np.abs(logits))))[..., 0]
