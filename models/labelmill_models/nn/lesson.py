"""What a method tells the training loop: its loss, its targets, and its bookkeeping between rounds.

Each block of rows is a fair sample with bookkeeping of its own. Only the network's weights pass between blocks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labelmill_models.inputs import Features, Labels
from labelmill_models.nn.losses import Loss, Tensor


class Block(NamedTuple):
    number: int
    rows: np.ndarray  # their numbers in the dataset. A few repeat, so that all blocks have one size.
    labels: Labels


class Nothing(NamedTuple):
    """What a lesson with no bookkeeping carries."""


class Notes(NamedTuple):
    """What a lesson knows of one block. Both are NamedTuples of arrays."""

    given: Any  # follows from the data, so no checkpoint holds it
    carried: Any  # changes from round to round. Checkpoints hold its fields by name.


class Round(NamedTuple):
    """What the compiled parts of a lesson see."""

    number: Tensor  # counted from 1
    notes: Notes
    predict: Callable[[], Tensor]  # the block's logits, without dropout, from the weights that the round starts with


class Lesson(ABC):
    """`targets`, `loss` and `observe` are compiled into one function, with the steps. The rest runs on the host."""

    @abstractmethod
    def prepare(self, block: Block, features: Features) -> Notes:
        """A block's notes before the first round. Several threads may call it at once."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: Any) -> Tensor: ...

    def targets(self, this: Round) -> Any:
        return this.notes.given

    def observe(self, this: Round, logits: Tensor) -> Any:
        """What to carry on, given each row's logits from when it was last trained on."""
        return this.notes.carried

    def visit(self, number: int, block: Block, notes: Notes, train: Callable[[Notes], Any]) -> Any:
        """One round on one block, for a lesson that has work on the host. Like `train`, it returns what to carry."""
        return train(notes)


@dataclass(frozen=True)
class FixedTargets(Lesson):
    """A lesson with no bookkeeping."""

    loss_function: Loss
    targets_of: Callable[[Block, Features], Any]

    def prepare(self, block: Block, features: Features) -> Notes:
        return Notes(given=self.targets_of(block, features), carried=Nothing())

    def loss(self, logits: Tensor, targets: Any) -> Tensor:
        return self.loss_function(logits, targets)
