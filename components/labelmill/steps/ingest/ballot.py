"""The day's votes, gathered from every table of them."""

from dataclasses import dataclass, field

import numpy as np

from labelmill.steps.ingest.casts import Cast
from labelmill.tables import by_name
from labelmill_serving import InputError

MAX_SOURCES = 5000


@dataclass
class Ballot:
    """A name that two tables share is one source. Of a source's answers on one row, the last that is a vote stands."""

    rows: int
    votes: dict[str, np.ndarray] = field(default_factory=dict)  # by source: a class's position, or -1, for each row
    soft: dict[str, np.ndarray] = field(default_factory=dict)  # by soft source: a probability, or NaN
    by_position: bool = False  # whether any vote's class depends on the order of data.classes

    def add(self, source: str, rows: np.ndarray, cast: Cast) -> np.ndarray:
        """Enter answers for `rows`, earliest first. Returns the places of those that change an earlier vote."""
        votes = self.votes.setdefault(source, np.full(self.rows, -1, np.int8))
        self.by_position |= cast.by_position
        places = np.flatnonzero(cast.labels >= 0)
        places = places[np.argsort(rows[places], kind="stable")]
        rows = rows[places]
        labels = cast.labels[places]
        is_first = np.diff(rows, prepend=-1) != 0
        is_last = np.diff(rows, append=-1) != 0
        before = np.where(is_first, votes[rows], np.roll(labels, 1))
        votes[rows[is_last]] = labels[is_last]
        if cast.soft is not None or source in self.soft:
            soft = self.soft.setdefault(source, np.full(self.rows, np.nan, np.float32))
            soft[rows[is_last]] = np.nan if cast.soft is None else cast.soft[places[is_last]]
        return np.sort(places[(before >= 0) & (before != labels)])

    def make_room(self, sources: list[str], file: str) -> None:
        count = len({*self.votes, *sources})
        if count > MAX_SOURCES:
            raise too_many_or_none(count, file)

    def by_name(self) -> dict[str, np.ndarray]:
        return {name: self.votes[name] for name in sorted(self.votes, key=by_name)}

    def voted_rows(self) -> int:
        voted = np.zeros(self.rows, bool)
        for votes in self.votes.values():
            voted |= votes >= 0
        return int(voted.sum())


def too_many_or_none(sources: int, file: str) -> InputError:
    return InputError(
        f"{file} has {sources} sources; expected 1 to {MAX_SOURCES}. "
        "Give it the id and a column for each source, or the columns id, source and label."
    )
