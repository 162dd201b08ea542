"""What the loop asks of a backend: to take a run of steps in one call."""

from typing import Any, NamedTuple, Protocol

from labelmill_models.nn.adam import State
from labelmill_models.nn.losses import Tensor


class Batch(NamedTuple):
    """One step's rows. A chunk is several batches, stacked along a new first axis."""

    inputs: dict[str, Tensor]  # as `Features.tensors()` gives them
    targets: Any  # the loss's own NamedTuple


class Gradients(NamedTuple):
    """What the forward and backward passes over one batch give."""

    of_weights: list[Tensor]
    non_trainable: list[Tensor]
    logits: Tensor  # (rows, towers, outputs)
    loss: Tensor


class Trained(NamedTuple):
    """What the steps over one chunk give."""

    state: State
    logits: Tensor  # (batches, rows, towers, outputs), each from before its step
    total_loss: Tensor


class Trainer(Protocol):
    def run(self, state: State, chunk: Batch, steps: int) -> Trained:
        """Take a step on each of the first `steps` batches. Every chunk has one shape, so it compiles once."""
