"""A model's classes against those in use, which may have changed since it was trained."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from labelmill.config.classes import UNNAMED
from labelmill.store.classes import ClassMap
from labelmill_serving.outputs import by_class


class ClassChange(BaseModel):
    """How a version's classes differ from today's."""

    added: list[str]
    removed: list[str]
    renamed: dict[str, str]
    shared: int
    is_flipped: bool  # of two classes, the other is now the positive one

    @property
    def is_comparable(self) -> bool:
        return self.shared >= 2


class Matching:
    """Puts what a model gives for each of its classes at the positions of the classes in use.

    >>> matching = Matching(["bug", "old", "billing"], ClassMap(names=["billing", "bug", "login"]))
    >>> matching.shared, matching.scores(np.array([[0.5, 0.2, 0.3]])).tolist()
    ([0, 1], [[0.3, 0.5, 0.0]])
    """

    def __init__(self, then: Sequence[str], now: ClassMap) -> None:
        self.then = list(then)
        self.now = now
        self.places = now.places(then)  # for each of the model's classes, or -1
        self.shared: list[int] = np.unique(self.places[self.places >= 0]).tolist()

    @property
    def is_comparable(self) -> bool:
        return len(self.shared) >= 2

    @property
    def is_in_order(self) -> bool:
        return self.places.tolist() == list(range(self.now.count))

    def change(self) -> ClassChange | None:
        if self.is_in_order and self.then == self.now.names:
            return None
        names = self.now.names or UNNAMED
        places = dict(zip(self.then or UNNAMED, self.places.tolist(), strict=True))
        return ClassChange(
            added=[name for place, name in enumerate(names) if place not in self.shared],
            removed=[name for name, place in places.items() if place < 0],
            renamed={name: names[place] for name, place in places.items() if place >= 0 and names[place] != name},
            shared=len(self.shared),
            is_flipped=self.now.count == 2 and self.places.tolist() == [1, 0],
        )

    def scores(self, scores: np.ndarray) -> np.ndarray:
        """In the shape of today's. A new class gets 0, and one that others were merged into gets their sum."""
        if self.is_in_order:
            return scores
        scores = by_class(scores) @ self._moves().astype(scores.dtype)
        if self.now.count > 2:
            return scores
        return scores[:, 1] / np.maximum(scores.sum(axis=1), 1e-30)

    def vote_weights(self, weights: np.ndarray) -> np.ndarray:
        """(the model's classes, sources) -> (today's, sources). A vote for a new class has the typical weight, 1."""
        moves = self._moves()
        merged = moves.sum(axis=0)[:, None]
        return np.where(merged > 0, moves.T @ weights / np.maximum(merged, 1), 1).astype(weights.dtype)

    def _moves(self) -> np.ndarray:
        """(the model's classes, today's): which each has become."""
        return self.places[:, None] == np.arange(self.now.count)
