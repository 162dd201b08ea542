"""An ingested day, as later steps read it. Its rows are in the order of their ids' keys."""

import datetime as dt
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from labelmill.config.classes import UNNAMED
from labelmill.metrics.shares import Share
from labelmill.store.classes import ClassMap, moved
from labelmill.store.feature_file import FeatureFile, StoredColumn
from labelmill.store.slots import Slot
from labelmill.store.vote_file import FORMAT, Entries, read_entries
from labelmill.tables import by_name

IGNORED_FILE = "ignored.parquet"
RULES_FILE = "rules.parquet"
VOTES_FILE = "votes.parquet"
GOLD_SCHEMA = pa.schema({"key": pa.uint64(), "label": pa.int8(), "date": pa.date32()})


class Tally(BaseModel):
    """How many labels each class has."""

    positive: int = 0  # the second class's
    negative: int = 0  # the first's
    further: list[int] = []  # from the third on, up to the last that has any

    @classmethod
    def of(cls, labels: np.ndarray) -> "Tally":
        return cls.of_counts(np.bincount(labels[labels >= 0], minlength=2))

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> "Tally":
        negative, positive, *further = counts.tolist()
        return cls(positive=positive, negative=negative, further=further)

    def counts(self, classes: int = 2) -> np.ndarray:
        """By class, for at least this many."""
        counts = [self.negative, self.positive, *self.further]
        return np.array(counts + [0] * (classes - len(counts)))

    @property
    def total(self) -> int:
        return self.positive + self.negative + sum(self.further)

    @property
    def seen(self) -> list[int]:
        """The classes that have any."""
        return np.flatnonzero(self.counts()).tolist()

    def moved(self, places: np.ndarray) -> "Tally":
        """With each class at its new place, and without those that have none."""
        kept = places >= 0
        counts = np.bincount(places[kept], self.counts(len(places))[kept], minlength=2).astype(int)
        return Tally.of_counts(np.append(counts[:2], np.trim_zeros(counts[2:], "b")))

    def __add__(self, other: "Tally") -> "Tally":
        classes = 2 + max(len(self.further), len(other.further))
        return Tally.of_counts(self.counts(classes) + other.counts(classes))


class Ingested(BaseModel):
    content: str  # a digest of the input files alone
    rows: int
    voted_rows: int
    columns: list[str]
    ignored: list[str] | None = None  # the columns that only the config's rules may read, if they were kept
    sources: dict[str, Tally]
    gold: Tally
    classes: list[str] = []  # what the positions in its files stand for; two classes may have no names
    by_position: bool = True  # whether any of the user's votes gave a class by its position, and not by its name
    soft: list[str] = []  # the sources whose votes are probabilities
    notes: list[str] = []  # on the harmless faults that were let pass


INGEST = Slot("ingest", Ingested, "ingest", format=FORMAT)


def with_rule_tallies(from_files: dict[str, Tally], applied: dict[str, Tally]) -> dict[str, Tally]:
    """A rule of the config takes the place of a file's source that has its name, if it could be `applied`."""
    taken = {name.casefold() for name in applied}
    sources = {name: tally for name, tally in from_files.items() if name.casefold() not in taken} | applied
    return {name: sources[name] for name in sorted(sources, key=by_name)}


@dataclass(frozen=True)
class Day:
    """One day's stored rows: their `date`, the `folder` of Parquet files, and ingest's `summary` of them."""

    date: dt.date
    folder: Path
    summary: Ingested
    stored: Ingested | None = None  # the summary as it was written, if the day is read under other classes
    places: tuple[int, ...] = ()  # then the position of each stored class, or -1 if it has none
    rules_folder: Path | None = None  # where the votes of the config's rules are
    rules: frozenset[str] = frozenset()  # the sources whose votes those are

    @cached_property
    def keys(self) -> np.ndarray:
        return pq.ParquetFile(self.folder / "rows.parquet").read(["key"])["key"].to_numpy()

    def under(self, classes: ClassMap) -> "Day":
        """The day with its votes at these classes' positions. A vote for any other class is no vote.

        The config's rules are left out, since they are applied anew under other classes.
        """
        stored = self.stored or self.summary
        if stored.classes == classes.names:
            return Day(self.date, self.folder, stored)
        places = classes.places(stored.classes)
        summary = stored.model_copy(
            update={
                "classes": classes.names,
                "sources": {name: tally.moved(places) for name, tally in stored.sources.items()},
                "gold": stored.gold.moved(places),
                "soft": stored.soft if classes.count == 2 and sorted(places) == [0, 1] else [],
            }
        )
        day = Day(self.date, self.folder, summary, stored, tuple(places.tolist()))
        if day.lost_votes():
            summary.voted_rows = int(day.voted(list(summary.sources)).sum())
        return day

    def with_rules(self, folder: Path, tallies: dict[str, Tally]) -> "Day":
        """The day with the votes of the config's rules, which are at the positions of the summary's classes."""
        sources = with_rule_tallies(self.summary.sources, tallies)
        soft = [name for name in self.summary.soft if name not in tallies]
        summary = self.summary.model_copy(update={"sources": sources, "soft": soft})
        stored = self.stored or self.summary
        day = replace(self, summary=summary, stored=stored, rules_folder=folder, rules=frozenset(tallies))
        summary.voted_rows = int(day.voted(list(sources)).sum())
        return day

    def lost_votes(self) -> dict[str, int]:
        """How many of the stored votes are for each class that the day is not read under, by its name."""
        if self.stored is None or not self.places:
            return {}
        from_files = [self.stored.sources[name] for name in self.summary.sources if name not in self.rules]
        counts = sum(from_files, Tally()).counts(len(self.places))
        each = zip(self.stored.classes or UNNAMED, self.places, counts.tolist(), strict=True)
        return {name: count for name, place, count in each if place < 0 and count}

    def without(self, muted: Collection[str]) -> "Day":
        """The day as it would be had these sources not voted."""
        sources = {name: tally for name, tally in self.summary.sources.items() if name not in muted}
        if len(sources) == len(self.summary.sources):
            return self
        voted_rows = int(self.voted(list(sources)).sum())
        return replace(self, summary=self.summary.model_copy(update={"sources": sources, "voted_rows": voted_rows}))

    def coverage(self, source: str) -> Share:
        return Share(self.summary.sources.get(source, Tally()).total, self.summary.rows)

    def ids(self, rows: np.ndarray | None = None) -> pa.ChunkedArray:
        """Of some rows, given in ascending order, or of all."""
        return self._read("rows.parquet", "id", rows)

    def features(self, names: list[str], rows: np.ndarray | None = None) -> pa.Table:
        """The named columns as they were read. One that the day lacks is all null."""
        return pa.concat_tables(self.batches(names, np.arange(self.summary.rows) if rows is None else rows))

    def batches(self, names: list[str], rows: np.ndarray) -> Iterator[pa.Table]:
        """The features of some rows, given in ascending order, one of the file's row groups at a time."""
        return FeatureFile(self.folder / "features.parquet").batches(names, rows)

    def columns(self, names: list[str]) -> Iterator[tuple[str, StoredColumn]]:
        return FeatureFile(self.folder / "features.parquet").columns(names)

    def column(self, name: str, rows: np.ndarray | None = None) -> pa.ChunkedArray:
        """One of the summary's `columns`, or of its `ignored` ones."""
        return self._read(self._file_of(name), name, rows)

    def parts(self, name: str) -> Iterator[pa.ChunkedArray]:
        """As `column`, a row group at a time."""
        return FeatureFile(self.folder / self._file_of(name)).parts(name)

    def id_parts(self) -> Iterator[pa.ChunkedArray]:
        return FeatureFile(self.folder / "rows.parquet").parts("id")

    def _file_of(self, name: str) -> str:
        return "features.parquet" if name in self.summary.columns else IGNORED_FILE

    def _read(self, file_name: str, name: str, rows: np.ndarray | None) -> pa.ChunkedArray:
        file = FeatureFile(self.folder / file_name)
        if rows is None:
            return file.read([name], list(range(len(file.group_sizes))))[name]
        return pa.concat_tables(file.batches([name], rows))[name]

    def entries(self, sources: list[str], rows: np.ndarray | None = None) -> Iterator[Entries]:
        """The votes that the named sources cast on some ascending rows, or on all, a bounded number at a time."""
        places = {name: place for place, name in enumerate(sources) if name in self.summary.sources}
        from_files = {name: place for name, place in places.items() if name not in self.rules}
        for entries in read_entries(self.folder / VOTES_FILE, from_files, rows):
            if self.places:
                labels = moved(entries.values, np.array(self.places))
                kept = labels >= 0
                yield Entries(entries.rows[kept], entries.sources[kept], labels[kept])
            else:
                yield entries
        if self.rules_folder:
            of_rules = {name: place for name, place in places.items() if name in self.rules}
            yield from read_entries(self.rules_folder / RULES_FILE, of_rules, rows)

    def votes(self, sources: list[str], rows: np.ndarray | None = None) -> np.ndarray:
        """Classes' positions, or -1, with the named sources as columns. One that the day lacks is silent."""
        matrix = np.full((self.summary.rows if rows is None else len(rows), len(sources)), -1, np.int8)
        for entries in self.entries(sources, rows):
            matrix[entries.rows, entries.sources] = entries.values
        return matrix

    def voted(self, sources: list[str], rows: np.ndarray | None = None) -> np.ndarray:
        """Whether any of the named sources voted on each row."""
        voted = np.zeros(self.summary.rows if rows is None else len(rows), bool)
        for entries in self.entries(sources, rows):
            voted[entries.rows] = True
        return voted

    def soft(self, source: str, rows: np.ndarray) -> np.ndarray:
        """A source's probabilities of positive, or NaN where it gave none."""
        second = np.full(len(rows), np.nan, np.float32)
        if source in self.summary.soft:
            for entries in read_entries(self.folder / VOTES_FILE, {source: 0}, rows, soft=True):
                second[entries.rows] = entries.values
        return 1 - second if self.places == (1, 0) else second

    def gold(self) -> pa.Table:
        """The labels that had arrived on this day when it was ingested. Training takes its gold from the ledger."""
        gold = pq.read_table(self.folder / "gold.parquet")
        if not self.places:
            return gold
        gold = with_labels(gold, moved(gold["label"].to_numpy(), np.array(self.places)))
        return gold.filter(gold["label"].to_numpy() >= 0)


def with_labels(gold: pa.Table, labels: np.ndarray) -> pa.Table:
    return gold.set_column(gold.schema.get_field_index("label"), "label", pa.array(labels, pa.int8()))
