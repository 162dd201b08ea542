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
    first_names: list[str] = []  # the first that the project's classes were given, where they had only positions

    @classmethod
    def of(cls, config: Config) -> "ClassMap":
        path = _first_names_path(config)
        names = config.data.classes
        first_names = [] if _are_positions(names) else names
        if path.exists():
            first_names = FirstNames.read(path).names
        return cls(names=names, renamed=config.data.renamed, first_names=first_names)

    @property
    def count(self) -> int:
        return len(self.names) or 2

    def find(self, names: Sequence[str]) -> np.ndarray:
        """The position of the class that had each name, or -1."""
        places = {_key(name): place for place, name in enumerate(self.names or UNNAMED)}
        places |= {_key(old): places[_key(new)] for old, new in self.renamed.items()}
        return np.array([places.get(_key(name), -1) for name in names], np.int8)

    def places(self, stored: Sequence[str]) -> np.ndarray:
        """For each position of a list of classes, its position now, or -1."""
        places = self.find(stored or UNNAMED)
        count = len(places)
        if not stored and len(self.first_names) == 2:
            first = self.find(self.first_names)
            places = np.where((places < 0) & ~np.isin(first, places), first, places)
        if (places >= 0).any():
            return places
        # Of two names the second is positive, and two unnamed classes are 0 and 1.
        if (not self.names and count == 2) or (not stored and _are_positions(self.names)):
            return np.array([0, 1], np.int8)
        if stored and _are_positions(stored) and count <= len(self.first_names):
            return self.find(self.first_names[:count])
        return places

    def keeps_positions(self, stored: Sequence[str]) -> bool:
        """Whether the positions that were written under a list of classes still mean the same."""
        places = self.places(stored)
        return bool((places == np.arange(len(places))).all())


class FirstNames(Document):
    names: list[str]


def keep_first_names(config: Config) -> None:
    """Call this when a day passes. What was stored with no names then follows any later change to them."""
    path = _first_names_path(config)
    if not _are_positions(config.data.classes) and not path.exists():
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


def _are_positions(names: Sequence[str]) -> bool:
    return all(name == str(place) for place, name in enumerate(names))


_key = functools.lru_cache(4096)(class_key)


def _first_names_path(config: Config) -> Path:
    return config.store_path / "gold" / config.name / "classes.json"
