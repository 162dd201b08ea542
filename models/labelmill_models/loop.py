"""The training loop: many Adam steps inside one compiled call, on chunks of rows gathered by the host."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf

from labelmill_models.inputs import Features
from labelmill_models.replicas import replicated

CHUNK_BYTES = 8 << 20
MAX_CHUNK_STEPS = 64
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # Adam's, as Keras has them

Batch = dict[str, Any]
Loss = Callable[[Any, Batch], Any]  # (logits, the batch's arrays and settings) -> the mean loss of a row
Progress = Callable[[int, int, float], None]  # (rounds done, rounds in all, mean loss)


class Checkpoint(Protocol):
    """Somewhere to keep the state of one fit between rounds."""

    def load(self) -> dict[str, np.ndarray] | None: ...

    def offer(self, state: Callable[[], dict[str, np.ndarray]]) -> None:
        """Called after each round. It calls `state` only if it means to save."""


@dataclass(frozen=True)
class Hooks:
    progress: Progress | None = None
    checkpoint: Checkpoint | None = None
    strategy: tf.distribute.Strategy | None = None


@dataclass(frozen=True)
class Budget:
    """How long to train. A round is one or more whole passes; bookkeeping happens between rounds."""

    rounds: int
    passes: int
    batch: int
    rate: float
    decay: bool = True

    @classmethod
    def of_steps(cls, rows: int, steps: int, rate: float, rounds: int = 15, min_passes: int = 5) -> "Budget":
        """About `steps` steps, or `min_passes` passes if that is more."""
        batch = min(rows, 256 if rows < 200_000 else 1024)
        passes = max(min_passes, round(steps / math.ceil(rows / batch)))
        rounds = min(rounds, passes)
        return cls(rounds, round(passes / rounds), batch, rate)


class Loop:
    """Trains `model`, or `only` some of its variables. `penalties` gives a variable's L2 penalty, by its id.

    With `rows`, it trains on those rows of `features` as if they were all, and without a copy of them.
    """

    def __init__(
        self,
        model: keras.Model,
        features: Features,
        loss: Loss,
        budget: Budget,
        seed: int,
        hooks: Hooks,
        penalties: dict[int, float] | None = None,
        only: list[keras.Variable] | None = None,
        rows: np.ndarray | None = None,
    ) -> None:
        self._model, self._features, self._loss, self._budget, self._seed = (model, features, loss, budget, seed)
        self._penalties = [(penalties or {}).get(id(variable), 0.0) for variable in model.trainable_variables]
        self._moves = [only is None or any(v is other for other in only) for v in model.trainable_variables]
        self._length, self._rows = features.longest_bag(), np.arange(len(features)) if rows is None else rows
        self._hooks, replicas = hooks, hooks.strategy.num_replicas_in_sync if hooks.strategy else 1
        self._batch = math.ceil(min(budget.batch, len(self._rows)) / replicas) * replicas
        self._steps = math.ceil(len(self._rows) / self._batch) * budget.passes
        row_bytes = 4 * features.dense.shape[1] + 8 * self._length
        most = int(np.clip(CHUNK_BYTES // (row_bytes * self._batch), 1, MAX_CHUNK_STEPS))
        self._chunk = math.ceil(self._steps / math.ceil(self._steps / most))
        weights = [tf.convert_to_tensor(variable) for variable in model.trainable_variables]
        zeros = [tf.zeros_like(weight) for weight in weights]
        fixed = [tf.convert_to_tensor(variable) for variable in model.non_trainable_variables]
        self._state = (weights, zeros, zeros, fixed, tf.constant(0.0))
        self._mean_loss = math.nan
        if hooks.strategy:
            self._run = replicated(hooks.strategy, self._gradients, self._update)
        else:
            self._run = tf.function(self._run_chunk, jit_compile=True, autograph=False)

    def rounds(self, memory: dict[str, np.ndarray] | None = None) -> Iterator[int]:
        """The numbers of the rounds still to run. `memory` is what the caller carries from one to the next."""
        hooks, memory, done = self._hooks, {} if memory is None else memory, 0
        if hooks.checkpoint and (saved := hooks.checkpoint.load()):
            done = int(saved["round"])
            memory |= {name: saved[name] for name in memory}
            flat = [tf.constant(saved[f"state_{place}"]) for place in range(len(tf.nest.flatten(self._state)))]
            self._state = tf.nest.pack_sequence_as(self._state, flat)
            self._publish()
        for number in range(done + 1, self._budget.rounds + 1):
            yield number
            if hooks.checkpoint:
                hooks.checkpoint.offer(functools.partial(self._snapshot, number, memory))
            if hooks.progress:
                hooks.progress(number, self._budget.rounds, self._mean_loss)

    def train(self, number: int, arrays: dict[str, np.ndarray], **settings: float) -> np.ndarray:
        """Train for a round. Returns each row's logits, as they were when it was last trained on."""
        rows, generator = len(self._rows), np.random.default_rng([self._seed, number])
        padded = math.ceil(rows / self._batch) * self._batch  # a pass's last batch is filled from its first
        passes = [np.resize(generator.permutation(rows), padded) for _ in range(self._budget.passes)]
        order, size = np.concatenate(passes), self._chunk * self._batch
        scalars = {name: tf.constant(value, tf.float32) for name, value in settings.items()}
        seen, total = np.empty(0, np.float32), 0.0
        for start in range(0, len(order), size):
            picked = order[start : start + size]
            filled = np.resize(picked, size)
            inputs = self._features[self._rows[filled]].tensors(self._length)
            chunk = tf.nest.map_structure(
                lambda values: tf.constant(values.reshape(self._chunk, self._batch, *values.shape[1:])),
                (inputs, {name: values.take(filled, axis=0) for name, values in arrays.items()}),
            )
            steps = tf.constant(len(picked) // self._batch)
            self._state, logits, loss = self._run(self._state, chunk, scalars, steps)
            logits = logits.numpy().reshape(-1, *logits.shape[2:])
            seen = seen if start else np.empty((rows, *logits.shape[1:]), np.float32)
            seen[picked] = logits[: len(picked)]
            total += float(loss)
        if not math.isfinite(total):
            raise FloatingPointError("the training loss is not a finite number. Check the features' scale.")
        self._mean_loss = total / self._steps
        self._publish()
        return seen

    def _publish(self) -> None:
        for variable, weight in zip(self._model.trainable_variables, self._state[0], strict=True):
            variable.assign(weight)

    def _snapshot(self, number: int, memory: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        state = {f"state_{place}": tensor.numpy() for place, tensor in enumerate(tf.nest.flatten(self._state))}
        return {"round": np.array(number), **memory, **state}

    def _run_chunk(self, state: Any, chunk: Any, scalars: Batch, steps: Any) -> tuple[Any, Any, Any]:
        def step(index: Any, state: Any, seen: Any, total: Any) -> tuple[Any, ...]:
            inputs, arrays = tf.nest.map_structure(lambda values: values[index], chunk)
            gradients, fixed, logits, loss = self._gradients(state, inputs, arrays | scalars)
            return index + 1, self._update(state, gradients, fixed), seen.write(index, logits), total + loss

        seen = tf.TensorArray(tf.float32, self._chunk)
        _, state, seen, total = tf.while_loop(lambda index, *_: index < steps, step, (0, state, seen, 0.0))
        return state, seen.stack(), total

    def _gradients(self, state: Any, inputs: Batch, batch: Batch) -> tuple[Any, Any, Any, Any]:
        weights, _, _, fixed, _ = state
        with tf.GradientTape() as tape:
            tape.watch(list(itertools.compress(weights, self._moves)))
            logits, fixed = self._model.stateless_call(weights, fixed, inputs, training=True)
            loss = self._loss(logits, batch)
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in gradients], fixed, logits, loss

    def _update(self, state: Any, gradients: Any, fixed: Any) -> Any:
        """Adam as a pure function, so that the whole state is tensors and no Keras variable is in the loop."""
        weights, means, squares, _, count = state
        count += 1
        rate = self._budget.rate * tf.sqrt(1 - BETA_2**count) / (1 - BETA_1**count)
        if self._budget.decay:
            rate *= (1 + tf.cos(math.pi * count / (self._steps * self._budget.rounds + 1))) / 2
        gradients = [g + p * w if p else g for g, p, w in zip(gradients, self._penalties, weights, strict=True)]
        means = [m + (1 - BETA_1) * (g - m) for m, g in zip(means, gradients, strict=True)]
        squares = [s + (1 - BETA_2) * (g * g - s) for s, g in zip(squares, gradients, strict=True)]
        weights = [w - rate * m / (tf.sqrt(s) + EPSILON) for w, m, s in zip(weights, means, squares, strict=True)]
        return weights, means, squares, list(fixed), count
