"""What a loss is, and the term that the losses are built from."""

from collections.abc import Callable
from typing import Any, TypeAlias

from keras import ops

Tensor: TypeAlias = Any  # a NumPy array on the host, and the backend's tensor inside a compiled step

# (logits, targets) -> the mean loss of a row. Each loss declares a NamedTuple for its targets, in which a field
# is either an array with an entry for each row, or one number for all of them.
Loss = Callable[[Tensor, Any], Tensor]


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """`classes.log_loss`, on tensors."""
    if logits.shape[-1] > 1:
        return -ops.sum(targets * ops.log_softmax(logits), axis=-1)
    return (ops.relu(logits) - logits * targets + ops.log1p(ops.exp(-ops.abs(logits))))[..., 0]


def scores(logits: Tensor) -> Tensor:
    """`classes.probabilities`, on tensors."""
    return ops.sigmoid(logits) if logits.shape[-1] == 1 else ops.softmax(logits)
