"""Many steps in one call. A backend supplies the loop, the gradients and the compiler."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops, tree

from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.losses import Loss, Tensor

FORWARD_ROWS = 1024


class Batch(NamedTuple):
    """Some rows: a block's, or one step's."""

    inputs: dict[str, Tensor]  # as `Features.tensors()` gives them
    targets: Any  # the loss's own NamedTuple


class Forward(NamedTuple):
    """What the forward pass over one batch gives."""

    loss: Tensor
    logits: Tensor  # (rows, towers, outputs)
    non_trainable: list[Tensor]


class Trained(NamedTuple):
    """What a run of steps gives."""

    state: State
    logits: Tensor  # (steps * batch rows, towers, outputs), each from before its step
    total_loss: Tensor


class Trainer(ABC):
    """`trained` says of each trainable variable whether it gets a gradient."""

    replicas = 1  # that share each batch

    def __init__(self, model: keras.Model, loss: Loss, adam: Adam, trained: list[bool]) -> None:
        self._model = model
        self._loss = loss
        self._adam = adam
        self._trained = trained

    @abstractmethod
    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` takes and returns nested tensors, and may call `run` and `predict`."""

    @abstractmethod
    def _scan(self, body: Callable[[Any, Tensor], tuple[Any, Tensor]], start: Any, order: Tensor) -> tuple[Any, Tensor]:
        """Carry `start` through `body` for each row of `order`, and stack what else it returns."""

    @abstractmethod
    def _gradients(self, state: State, batch: Batch) -> tuple[list[Tensor], Forward]: ...

    @abstractmethod
    def _gather(self, values: Tensor, rows: Tensor) -> Tensor:
        """`values[rows]`. Keras's own `take` allows for negative numbers, which slows the tracing and each step."""

    def take(self, nested: Any, rows: Tensor) -> Any:
        """These rows of each array. A single number stands for all rows, and stays as it is."""
        return tree.map_structure(lambda values: self._gather(values, rows) if ops.ndim(values) else values, nested)

    def pack(self, state: State) -> State:
        """The state in the form that `run` and `predict` take."""
        return state

    def unpack(self, state: State) -> State:
        """The state with an array for each variable, as the model and a checkpoint have it."""
        return state

    def run(self, state: State, block: Batch, order: Tensor) -> Trained:
        """A step for each row of `order`, which holds the numbers of that step's rows."""

        def body(so_far: tuple[State, Tensor], rows: Tensor) -> tuple[tuple[State, Tensor], Tensor]:
            state, total_loss = so_far
            state, forward = self._step(state, self.take(block, rows))
            return (state, total_loss + forward.loss), forward.logits

        (state, total_loss), logits = self._scan(body, (state, ops.zeros(())), order)
        return Trained(state, _join_steps(logits), total_loss)

    def predict(self, state: State, inputs: dict[str, Tensor]) -> Tensor:
        """Every row's logits, without dropout."""

        def body(nothing: tuple[()], rows: Tensor) -> tuple[tuple[()], Tensor]:
            return nothing, self._model.stateless_call(state.weights, state.non_trainable, self.take(inputs, rows))[0]

        count = tree.flatten(inputs)[0].shape[0]
        size = min(count, FORWARD_ROWS)
        order = ops.minimum(ops.arange(math.ceil(count / size) * size, dtype="int32"), count - 1)
        return _join_steps(self._scan(body, (), ops.reshape(order, (-1, size)))[1])[:count]

    def _step(self, state: State, batch: Batch) -> tuple[State, Forward]:
        gradients, forward = self._gradients(state, batch)
        return self._adam.update(state, gradients, forward.non_trainable), forward

    def _forward(self, weights: list[Tensor], non_trainable: list[Tensor], batch: Batch) -> Forward:
        logits, non_trainable = self._model.stateless_call(weights, non_trainable, batch.inputs, training=True)
        return Forward(self._loss(logits, batch.targets), logits, list(non_trainable))


def _join_steps(logits: Tensor) -> Tensor:
    return ops.reshape(logits, (-1, *logits.shape[2:]))
