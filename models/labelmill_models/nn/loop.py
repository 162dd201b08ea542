"""The training loop: it shuffles the rows, gathers them into chunks for a backend, and keeps checkpoints."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops, tree

from labelmill_models.inputs import Features
from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.hooks import Hooks
from labelmill_models.nn.losses import Loss
from labelmill_models.nn.penalties import Penalty
from labelmill_models.nn.snapshot import restore, snapshot
from labelmill_models.nn.tensorflow_backend import TensorFlowTrainer
from labelmill_models.nn.trainer import Batch, Trainer

CHUNK_BYTES = 8 << 20
MAX_CHUNK_STEPS = 64


@dataclass
class _Position:
    round: int  # the last one finished
    state: State


class Loop:
    """Trains `model`, or `only` some of its variables, with Adam.

    With `rows`, it trains on those rows of `features` as if they were all, and without a copy of them.
    """

    def __init__(
        self,
        model: keras.Model,
        features: Features,
        loss: Loss,
        budget: Budget,
        *,
        seed: int,
        hooks: Hooks | None = None,
        penalties: Sequence[Penalty] = (),
        only: Sequence[keras.Variable] | None = None,
        rows: np.ndarray | None = None,
    ) -> None:
        self._model = model
        self._features = features
        self._budget = budget
        self._seed = seed
        self._hooks = hooks or Hooks()
        self._rows = np.arange(len(features)) if rows is None else rows
        self._bag_length = features.longest_bag()
        self._position = _Position(round=0, state=State.initial(model))
        self._mean_loss = math.nan

        strategy = self._hooks.strategy
        replicas = strategy.num_replicas_in_sync if strategy else 1
        rows_for_each_replica = math.ceil(min(budget.batch, len(self._rows)) / replicas)
        self._batch_rows = rows_for_each_replica * replicas
        self._pass_steps = math.ceil(len(self._rows) / self._batch_rows)
        self._round_steps = self._pass_steps * budget.passes
        self._chunk_steps = self._steps_in_a_chunk()

        variables = model.trainable_variables
        adam = Adam(
            rate=budget.rate,
            decay_steps=self._round_steps * budget.rounds if budget.decay else None,
            penalties=[_strength(variable, penalties) for variable in variables],
        )
        trained = [only is None or _is_among(variable, only) for variable in variables]
        self._trainer: Trainer = TensorFlowTrainer(model, loss, adam, trained, strategy)

    def rounds(self, *carried: Any) -> Iterator[int]:
        """The numbers of the rounds still to run, counted from 1.

        `carried` are the dataclasses that the caller changes from round to round. They go into each checkpoint,
        and are restored in place from one before the first number is given.
        """
        checkpoint = self._hooks.checkpoint
        records = [self._position, *carried]
        if checkpoint and (saved := checkpoint.load()):
            restore(records, saved)
            self._copy_weights_to_model()
        for number in range(int(self._position.round) + 1, self._budget.rounds + 1):
            yield number
            self._position.round = number
            if checkpoint:
                checkpoint.offer(functools.partial(snapshot, records))
            if self._hooks.progress:
                self._hooks.progress(number, self._budget.rounds, self._mean_loss)

    def train(self, number: int, targets: tuple[Any, ...]) -> np.ndarray:
        """Train for a round on the loss's `targets`. Returns each row's logits from when it was last trained on."""
        order = self._shuffled(number)
        chunk_rows = self._chunk_steps * self._batch_rows
        row_logits = np.empty(0, np.float32)
        total_loss = 0.0
        for start in range(0, len(order), chunk_rows):
            picked = order[start : start + chunk_rows]
            chunk = self._gather(np.resize(picked, chunk_rows), targets)
            trained = self._trainer.run(self._position.state, chunk, steps=len(picked) // self._batch_rows)
            self._position.state = trained.state
            total_loss += float(trained.total_loss)

            logits = ops.convert_to_numpy(trained.logits)
            row_shape = logits.shape[2:]
            if start == 0:
                row_logits = np.empty((len(self._rows), *row_shape), np.float32)
            row_logits[picked] = logits.reshape(-1, *row_shape)[: len(picked)]
        if not math.isfinite(total_loss):
            raise FloatingPointError("the training loss is not a finite number. Check the features' scale.")
        self._mean_loss = total_loss / self._round_steps
        self._copy_weights_to_model()
        return row_logits

    def _steps_in_a_chunk(self) -> int:
        """Splits a round evenly into the fewest chunks that keep within the limits."""
        row_bytes = 4 * self._features.dense_width + 8 * self._bag_length
        most_steps = int(np.clip(CHUNK_BYTES // (row_bytes * self._batch_rows), 1, MAX_CHUNK_STEPS))
        chunks = math.ceil(self._round_steps / most_steps)
        return math.ceil(self._round_steps / chunks)

    def _shuffled(self, number: int) -> np.ndarray:
        """The order of the rows in a round. A pass's last batch is filled from its first."""
        generator = np.random.default_rng([self._seed, number])
        padded = self._pass_steps * self._batch_rows
        passes = [np.resize(generator.permutation(len(self._rows)), padded) for _ in range(self._budget.passes)]
        return np.concatenate(passes)

    def _gather(self, picked: np.ndarray, targets: tuple[Any, ...]) -> Batch:
        def in_batches(values: np.ndarray) -> np.ndarray:
            return values.reshape(self._chunk_steps, self._batch_rows, *values.shape[1:])

        def gather_target(values: Any) -> np.ndarray:
            if np.ndim(values) == 0:
                return np.full(self._chunk_steps, values, np.float32)
            return in_batches(values.take(picked, axis=0))

        inputs = self._features[self._rows[picked]].tensors(self._bag_length)
        return Batch(tree.map_structure(in_batches, inputs), tree.map_structure(gather_target, targets))

    def _copy_weights_to_model(self) -> None:
        for variable, weight in zip(self._model.trainable_variables, self._position.state.weights, strict=True):
            variable.assign(weight)


def _strength(variable: keras.Variable, penalties: Sequence[Penalty]) -> float:
    return sum(penalty.strength for penalty in penalties if penalty.variable is variable)


def _is_among(variable: keras.Variable, variables: Sequence[keras.Variable]) -> bool:
    return any(variable is other for other in variables)  # `in` would compare their values
