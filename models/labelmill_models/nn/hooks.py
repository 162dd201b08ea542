"""What the caller of a fit can plug in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from labelmill_models.nn.backend import find_workers
from labelmill_models.nn.workers import Workers

Progress = Callable[[int, int, float], None]  # (rounds done, rounds in all, mean loss)


class Checkpoint(Protocol):
    """Somewhere to keep the state of one fit between rounds. Each worker needs its own."""

    def load(self) -> Mapping[str, np.ndarray] | None:
        """The state that was last saved, in which "round" is the number of rounds done, or None."""

    def offer(self, state: Callable[[], dict[str, np.ndarray]]) -> None:
        """Called after each round. It calls `state` only if it means to save."""


@dataclass(frozen=True, kw_only=True)
class Hooks:
    progress: Progress | None = None
    checkpoint: Checkpoint | None = None
    strategy: Any = None  # a tf.distribute.Strategy

    @cached_property
    def workers(self) -> Workers:
        return find_workers(self.strategy)
