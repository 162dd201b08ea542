"""Reads what was stored under one list of classes at the positions of another. A class is known by its name."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from labelmill.config import Config
from labelmill.config.classes import UNNAMED, class_key, listed
from labelmill_serving.repository.files import Document


class ClassMap(BaseModel):
    """The classes in use, and how to find those of a stored day, a label or a model among them.

    >>> ClassMap(names=["bug", "billing"], renamed={"fees": "billing"}).places(["fees", "login", "Bug"]).tolist()
    [1, -1, 0]
    """

    names: list[str] = []  # two classes may have none
    renamed: dict[str, str] = {}  # as data.renamed
    first_names: list[str] = []  # those that the project's two unnamed classes were first given

    @classmethod
    def of(cls, config: Config) -> "ClassMap":
        path = _first_names_path(config)
        if path.exists():
            first_names = FirstNames.read(path).names
        else:
            first_names = config.data.classes if config.data.class_count == 2 else []
        return cls(names=config.data.classes, renamed=config.data.renamed, first_names=first_names)

    @property
    def count(self) -> int:
        return len(self.names) or 2

    def place(self, name: str) -> int:
        """The position of a class that had this name, or -1 if it has none."""
        places = {_key(each): place for place, each in enumerate(self.names or UNNAMED)}
        places |= {_key(old): places[_key(new)] for old, new in self.renamed.items()}
        if self.first_names and not self.names:
            return (dict(zip(map(_key, self.first_names), (0, 1), strict=True)) | places).get(_key(name), -1)
        taken = [places.get(side) for side in UNNAMED]
        for side, first in zip(UNNAMED, self.first_names, strict=False):
            if places.get(_key(first)) not in (None, *taken):
                places.setdefault(side, places[_key(first)])
        return places.get(_key(name), -1)

    def places(self, stored: Sequence[str]) -> np.ndarray:
        """For each position of a list of classes, its position now, or -1."""
        places = np.array([self.place(name) for name in stored or UNNAMED], np.int8)
        if not self.names and len(places) == 2 and (places < 0).all():  # of two names, the second is positive
            return np.array([0, 1], np.int8)
        return places

    def reorders(self, stored: Sequence[str]) -> bool:
        """Whether the positions that were written under a list of classes would now be misread."""
        places = self.places(stored)
        if (places < 0).any() and len(places) != self.count:
            return True
        return bool(((places >= 0) & (places != np.arange(len(places)))).any())


class FirstNames(Document):
    names: list[str]


def keep_first_names(config: Config) -> None:
    """Call this when a day passes in a store that has unnamed classes. Later changes to the names then reach them."""
    path = _first_names_path(config)
    if len(config.data.classes) == 2 and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        FirstNames(names=config.data.classes).write(path)


def former_classes_note(counts: Mapping[str, int], what: str) -> str:
    each = listed([f"{name!r} ({count})" for name, count in counts.items()])
    return (
        f"{sum(counts.values())} {what} are for classes that data.classes does not have, and are not used: {each}. "
        f"If a class was renamed or merged, say so in data.renamed, as in {{{next(iter(counts))}: its name now}}."
    )


def moved(labels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each label at its class's new place. -1 stays."""
    return np.append(places, -1).astype(np.int8)[labels]


_key = functools.lru_cache(4096)(class_key)


def _first_names_path(config: Config) -> Path:
    return config.store_path / "gold" / config.name / "classes.json"
