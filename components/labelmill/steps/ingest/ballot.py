"""The day's votes, gathered from every table of them."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.steps.ingest.casts import Cast
from labelmill.store.classes import moved
from labelmill.store.day import Tally
from labelmill.store.sorting import sort_tables
from labelmill.store.spill import Spill, Spilled
from labelmill.store.vote_file import SCHEMA, write_entries
from labelmill.tables import by_name
from labelmill_serving import InputError

MAX_SOURCES = 5000
SOURCE_BITS = 16
EARLIER = -1  # the place of a vote that came in an earlier table


class Answers(NamedTuple):
    """Some cells of a table of votes. Each array has an entry for each."""

    rows: np.ndarray  # of the day, or -1
    sources: np.ndarray  # as the ballot numbers them
    cast: Cast
    places: np.ndarray  # the table's rows
    moments: np.ndarray | None = None  # what orders a source's answers, before their places do

    def votes(self) -> "Answers":
        """Those that are votes on the day's rows."""
        kept = np.flatnonzero((self.cast.labels >= 0) & (self.rows >= 0))
        moments = None if self.moments is None else self.moments[kept]
        return Answers(self.rows[kept], self.sources[kept], self.cast.take(kept), self.places[kept], moments)

    @classmethod
    def joined(cls, some: list["Answers"]) -> "Answers":
        """Of answers that have no moments."""
        rows, sources, casts, places, _ = zip(*some, strict=True)
        return cls(np.concatenate(rows), np.concatenate(sources), Cast.joined(list(casts)), np.concatenate(places))


class Changes(NamedTuple):
    """How many of a table's votes change an earlier one, and the first that does: its place and its source."""

    changed: int
    answered: int
    first: tuple[int, str] | None


class Ballot:
    """A name that two tables share is one source. Of a source's answers on one row, the last that is a vote stands.

    Only the votes are kept, in the order of their rows. Those that memory should not hold wait in `folder`.
    """

    def __init__(self, rows: int, folder: Path | None) -> None:
        self.rows = rows
        self.sources: dict[str, int] = {}  # each one's number
        self.soft: set[str] = set()  # those that gave probabilities
        self.by_position = False  # whether any vote's class depends on the order of data.classes
        self._folder = folder
        self._votes: list[Spilled] = []  # of the vote file's `SCHEMA`

    def make_room(self, sources: list[str], file: str) -> None:
        count = len({*self.sources, *sources})
        if count > MAX_SOURCES:
            raise too_many_or_none(count, file)

    def number(self, source: str) -> int:
        """From now on it is one of the day's sources, whether or not it votes."""
        return self.sources.setdefault(source, len(self.sources))

    def enter(self, answers: Iterable[Answers]) -> Changes:
        """Enter all the votes of one table."""
        spill = Spill(self._folder)
        votes = []
        changed = 0
        answered = 0
        firsts = []
        for table in sort_tables(itertools.chain(map(self._taken, answers), self._earlier()), self._folder):
            cells, labels, soft, places = _in_order(table)
            sources = cells.astype(np.int16)  # the low bits
            is_repeat = np.diff(cells, prepend=-1) == 0
            changes = np.flatnonzero(is_repeat & (labels != np.roll(labels, 1)))
            changed += len(changes)
            answered += int((places != EARLIER).sum())
            if len(changes):
                place = places[changes].min()
                names = list(self.sources)
                firsts += [(int(place), names[source]) for source in sources[changes[places[changes] == place]]]
            stands = np.diff(cells, append=-1) != 0
            rows = (cells[stands] >> SOURCE_BITS).astype(np.int32)
            columns = [rows, sources[stands], labels[stands], pa.array(soft[stands], from_pandas=True)]
            votes.append(spill.put(pa.table(columns, schema=SCHEMA)))
        self._votes = votes
        return Changes(changed, answered, min(firsts, default=None))

    def tallies(self) -> dict[str, Tally]:
        """By the sources' names, in their order."""
        counts = np.zeros((len(self.sources), np.iinfo(np.int8).max + 1), int)
        for _, sources, labels in self._entries():
            cells = sources.astype(int) * counts.shape[1] + labels
            counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
        own = {name: counts[self.sources[name]] for name in sorted(self.sources, key=by_name)}
        return {name: Tally.of_counts(np.append(row[:2], np.trim_zeros(row[2:], "b"))) for name, row in own.items()}

    def voted(self, sources: Collection[str], classes: np.ndarray | None = None) -> np.ndarray:
        """Whether any of the sources voted on each row. With `classes`, a vote counts if its class has a place."""
        counts = np.array([name in sources for name in self.sources], bool)
        voted = np.zeros(self.rows, bool)
        for rows, numbers, labels in self._entries():
            voted[rows[counts[numbers] & (classes is None or moved(labels, classes) >= 0)]] = True
        return voted

    def by_name(self) -> dict[str, np.ndarray]:
        """For each source, a class's position, or -1, on every row."""
        matrix = np.full((len(self.sources), self.rows), -1, np.int8)
        for rows, sources, labels in self._entries():
            matrix[sources, rows] = labels
        return {name: matrix[self.sources[name]] for name in sorted(self.sources, key=by_name)}

    def write(self, path: Path) -> None:
        write_entries(path, list(self.sources), (piece.read() for piece in self._votes))

    def _taken(self, answers: Answers) -> pa.Table:
        self.by_position |= answers.cast.by_position
        return _to_sort(answers)

    def _entries(self) -> Iterator[list[np.ndarray]]:
        """Rows, sources and labels."""
        return ([column.to_numpy() for column in piece.read([0, 1, 2]).columns] for piece in self._votes)

    def _earlier(self) -> Iterator[pa.Table]:
        for piece in self._votes:
            rows, sources, labels, soft = (column.to_numpy() for column in piece.read().columns)
            places = np.full(len(rows), EARLIER)
            yield _to_sort(Answers(rows, sources, Cast(labels, soft), places, np.full(len(rows), -np.inf)))


def too_many_or_none(sources: int, file: str) -> InputError:
    return InputError(
        f"{file} has {sources} sources; expected 1 to {MAX_SOURCES}. "
        "Give it the id and a column for each source, or the columns id, source and label."
    )


def _to_sort(answers: Answers) -> pa.Table:
    count = len(answers.rows)
    columns = {
        "cell": answers.rows.astype(np.int64) << SOURCE_BITS | answers.sources,
        "label": answers.cast.labels,
        "soft": np.full(count, np.nan, np.float32) if answers.cast.soft is None else answers.cast.soft,
        "place": answers.places,
        "moment": np.zeros(count) if answers.moments is None else answers.moments,
    }
    return pa.table(columns)


def _in_order(table: pa.Table) -> list[np.ndarray]:
    """Of a table that is sorted by cell, every column but the moment, with each cell's answers earliest first."""
    cells, labels, soft, places, moments = (column.to_numpy() for column in table.columns)
    repeated = np.flatnonzero((np.diff(cells, prepend=-1) == 0) | (np.diff(cells, append=-1) == 0))
    if not len(repeated):
        return [cells, labels, soft, places]
    order = np.arange(len(cells))
    order[repeated] = repeated[np.lexsort((places[repeated], moments[repeated], cells[repeated]))]
    return [cells, labels[order], soft[order], places[order]]
