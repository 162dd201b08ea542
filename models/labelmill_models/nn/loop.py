"""The training loop: one compiled call for each round on each block, and a checkpoint after each round."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import tree

from labelmill_models.dataset import Dataset
from labelmill_models.nn.adam import Adam, State
from labelmill_models.nn.backend import make_trainer, to_device
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.hooks import Hooks
from labelmill_models.nn.lesson import Lesson, Notes, Round
from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.penalties import Penalty
from labelmill_models.nn.shard import Loaded, Shard
from labelmill_models.nn.snapshot import flatten, restored
from labelmill_models.nn.trainer import Batch

# Random streams, beside the seed and the round.
ROW_ORDER = 0
BLOCK_ORDER = 1


class Loop:
    """Trains `model`, which has this many `towers`, or `only` some of its variables, with Adam.

    Several workers each take their own blocks, and average their weights after each (local SGD: Stich, ICLR 2019).
    """

    def __init__(
        self,
        model: keras.Model,
        data: Dataset,
        lesson: Lesson,
        budget: Budget,
        *,
        seed: int,
        towers: int = 1,
        hooks: Hooks | None = None,
        penalties: Sequence[Penalty] = (),
        only: Sequence[keras.Variable] | None = None,
    ) -> None:
        self._model = model
        self._lesson = lesson
        self._budget = budget
        self._seed = seed
        self._hooks = hooks or Hooks()
        self._workers = self._hooks.workers
        self._shard = Shard(data, lesson, towers, self._workers)
        self._losses: list[Tensor] = []  # of this round's blocks. They are read at its end, so no GPU waits for that.

        rows = self._shard.split.largest
        self._pass_steps = math.ceil(rows / budget.batch)
        self._round_steps = self._pass_steps * budget.passes * len(self._shard.numbers)
        variables = model.trainable_variables
        adam = Adam(
            rate=budget.rate,
            decay_steps=self._round_steps * budget.rounds if budget.decay else None,
            penalties=[_strength(variable, penalties) for variable in variables],
        )
        trained = [only is None or _is_among(variable, only) for variable in variables]
        rows_of_all_steps = self._round_steps * budget.rounds * min(budget.batch, rows)
        self._trainer = make_trainer(model, lesson.loss, adam, trained, self._hooks.strategy, rows_of_all_steps)
        self._state = self._trainer.pack(State.initial(model))
        self._batch_rows = math.ceil(min(budget.batch, rows) / self._trainer.replicas) * self._trainer.replicas

    def run(self) -> Shard:
        """Run the rounds that are still to be done. The shard has what the lesson carries at the end."""
        compiled = self._trainer.compile(self._round)
        for number in range(self._resume() + 1, self._budget.rounds + 1):
            order = np.random.default_rng([self._seed, number, BLOCK_ORDER]).permutation(self._shard.numbers)
            for loaded in self._shard.load(order.tolist()):
                train = functools.partial(self._train, compiled, number, loaded)
                self._shard.carry(loaded.block.number, self._lesson.visit(number, loaded.block, loaded.notes, train))
            self._end_round(number)
        self._copy_weights_to_model()
        return self._shard

    def _train(self, compiled: Any, number: int, loaded: Loaded, notes: Notes) -> Any:
        order, last_seen = self._shuffled(number, loaded.block.number)
        arguments = tree.map_structure(to_device, (self._state, notes, order, last_seen, np.float32(number)))
        self._state, carried, loss = compiled(loaded.inputs, *arguments)
        self._losses.append(loss)
        if self._workers.count > 1:
            weights = [np.asarray(weight) for weight in self._state.weights]
            self._state = self._state._replace(weights=self._workers.mean(weights))
        return carried

    def _round(
        self, inputs: dict[str, Tensor], state: State, notes: Notes, order: Tensor, last_seen: Tensor, number: Tensor
    ) -> tuple[State, Any, Tensor]:
        this = Round(number, notes, predict=functools.partial(self._trainer.predict, state, inputs))
        trained = self._trainer.run(state, Batch(inputs, self._lesson.targets(this)), order)
        carried = self._lesson.observe(this, self._trainer.take(trained.logits, last_seen))
        return trained.state, carried, trained.total_loss

    def _shuffled(self, number: int, block: int) -> tuple[np.ndarray, np.ndarray]:
        """Each step's rows, and where among them each row comes last. A pass's last batch is filled from its first."""
        generator = np.random.default_rng([self._seed, number, ROW_ORDER, block])
        rows = self._shard.split.largest
        padded = self._pass_steps * self._batch_rows
        passes = [np.resize(generator.permutation(rows), padded) for _ in range(self._budget.passes)]
        order = np.concatenate(passes, dtype=np.int32)
        last_seen = np.empty(rows, np.int32)
        last_seen[order] = np.arange(len(order))
        return order.reshape(-1, self._batch_rows), last_seen

    def _end_round(self, number: int) -> None:
        mean_loss = sum(map(float, self._losses)) / self._round_steps
        self._losses.clear()
        if not math.isfinite(mean_loss):
            raise FloatingPointError("the training loss is not a finite number. Check the features' scale.")
        if self._hooks.checkpoint:
            self._hooks.checkpoint.offer(functools.partial(self._snapshot, number))
        if self._hooks.progress:
            self._hooks.progress(number, self._budget.rounds, mean_loss)

    def _snapshot(self, number: int) -> dict[str, Any]:
        own = flatten({"round": number, "state": self._trainer.unpack(self._state)})
        if self._shard.split.blocks > 1:
            own["blocks"] = self._layout()
        return {name: np.asarray(values) for name, values in own.items()} | self._shard.for_checkpoint()

    def _resume(self) -> int:
        """The number of rounds done. A checkpoint counts only if every worker has its own, from the same round."""
        saved = self._hooks.checkpoint.load() if self._hooks.checkpoint else None
        fits = saved and np.array_equal(saved.get("blocks", [1, 0]), self._layout())
        done = np.zeros(self._workers.count)
        done[self._workers.place] = saved["round"] if saved and fits else 0
        done = self._workers.sum(done)
        if not saved or not 0 < done.min() == done.max():
            return 0
        self._state = self._trainer.pack(restored("state", self._trainer.unpack(self._state), saved))
        self._shard.resume(saved)
        return int(done[0])

    def _layout(self) -> list[int]:
        """How many blocks there are, and which are this worker's."""
        return [self._shard.split.blocks, *self._shard.numbers]

    def _copy_weights_to_model(self) -> None:
        weights = self._trainer.unpack(self._state).weights
        for variable, weight in zip(self._model.trainable_variables, weights, strict=True):
            variable.assign(weight)


def _strength(variable: keras.Variable, penalties: Sequence[Penalty]) -> float:
    return sum(penalty.strength for penalty in penalties if penalty.variable is variable)


def _is_among(variable: keras.Variable, variables: Sequence[keras.Variable]) -> bool:
    return any(variable is other for other in variables)  # `in` would compare their values
