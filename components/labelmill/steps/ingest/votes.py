"""Reads each table of votes by its shape: a column for each source, a row for each vote, or a log of hits."""

import contextlib
import datetime as dt
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill import tables
from labelmill.config import Config
from labelmill.config.inputs import Hits, VoteTable, matches
from labelmill.config.spellings import Vocabulary
from labelmill.steps.ingest.ballot import Ballot, too_many_or_none
from labelmill.steps.ingest.casts import Cast, advice_on_votes, class_of_rule, names_a_side, read_scores, read_spelled
from labelmill.steps.ingest.days import read_moments
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.inputs import Input
from labelmill.store.keys import keys_of, positions
from labelmill.tables import find_column, ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

LONG_FORM = "If each row is one vote, name its columns, as in votes: {path: ..., source: worker, label: answer}."


class Answers(NamedTuple):
    source: str
    places: np.ndarray  # the table's rows, earliest first
    cast: Cast


def vote_inputs(config: Config, date: dt.date) -> list[Input]:
    return [
        Input(
            config=config,
            table=table,
            date=date,
            keys=[table.id] if table.id else [config.data.id, "id", "task"],
            kinds=config.columns.kinds(),
            guess_numbers=bool(table.scores),
        )
        for table in config.data.vote_tables
    ]


def read_votes(
    inputs: list[Input],
    keys: np.ndarray,
    other_days: np.ndarray,
    known: list[str],
    faults: Faults,
    rules: Collection[str] = (),
) -> Ballot:
    """`keys` are the day's, sorted, and `other_days` those of other days' features. `known` spells the sources.

    `rules` names the config's own, which the tables need not have.
    """
    ballot = Ballot(len(keys))
    if not inputs:
        return ballot
    readers = [_Reader.of(source, known, faults) for source in inputs]
    for reader in readers:
        reader.enter(ballot, keys, other_days)
    if not ballot.votes and not rules:
        raise too_many_or_none(0, readers[0].input.name)
    data = inputs[0].config.data
    # Long votes only name the sources that voted, and a table that is optional may be absent.
    if len(inputs) == len(data.vote_tables) and not any(reader.source_column for reader in readers):
        found = {name.casefold() for name in [*ballot.votes, *rules]}
        for name in data.sources:
            if name.casefold() not in found and not data.is_retired(name):
                require_column(readers[0].table.drop_columns(readers[0].id_column), readers[0].input.name, "rule", name)
    return ballot


@dataclass(frozen=True, kw_only=True)
class _Reader:
    input: Input
    shape: VoteTable
    table: pa.Table
    id_column: str
    source_column: str | None
    label_column: str | None
    vocabulary: Vocabulary
    advice: str  # for a cell that the vocabulary lacks
    faults: Faults

    @classmethod
    def of(cls, source: Input, known: list[str], faults: Faults) -> "_Reader":
        shape = source.table
        assert isinstance(shape, VoteTable)
        source.check_days(faults)
        table = tables.respell(tables.without_index(source.rows.table, source.keys), known)
        if not table.num_rows and not shape.hits and not shape.optional:
            raise InputError(f"{source.name} is empty: it has a header and no rows. Write the file again.")
        source_column, label_column = _long_columns(source, shape, table)
        id_names = source.keys if source_column else source.keys[:1]
        data = source.config.data
        values = shape.values or data.vote_values
        return cls(
            input=source,
            shape=shape,
            table=table,
            id_column=require_column(table, source.name, "id", *id_names),
            source_column=source_column,
            label_column=label_column,
            vocabulary=values.vocabulary(data.classes, data.renamed),
            advice=advice_on_votes(values, data),
            faults=faults,
        )

    def enter(self, ballot: Ballot, day_keys: np.ndarray, other_days: np.ndarray) -> None:
        vote_ids = ids.read_ids(self.table, self.id_column, self.input.name)
        keys = keys_of(vote_ids)
        rows = positions(keys, day_keys)
        is_for_another_day = np.isin(keys, other_days) & (not self.input.date_column)
        self._check_strays(vote_ids, (rows < 0) & ~is_for_another_day, int(((rows >= 0) | ~is_for_another_day).sum()))
        if not self.source_column:
            self._check_repeats(vote_ids, keys)

        changes = []
        answered = 0
        sources = []
        for source, places, cast in self._long(ballot) if self.source_column else self._wide(ballot):
            kept = np.flatnonzero(rows[places] >= 0)
            changed = ballot.add(source, rows[places[kept]], cast.take(kept))
            changes += [(int(place), source) for place in places[kept[changed]]]
            answered += int((cast.labels[kept] >= 0).sum())
            sources.append(source)
        if changes:
            self._note_changes(vote_ids, changes, answered)
        for pattern in self.shape.scores:
            if not any(matches(source, pattern) for source in sources):
                self.faults.notes.append(f"{self.input.name} has no source {pattern!r}, which its scores name.")

    def _wide(self, ballot: Ballot) -> Iterator[Answers]:
        """A retired rule's votes are stored if they can be read, so that retiring it can be undone."""
        data = self.input.config.data
        columns = [name for name in self.table.column_names if name not in (self.id_column, self.input.date_column)]
        taken = columns
        if self.shape.columns:
            current = [name for name in self.shape.columns if not data.is_retired(name)]
            taken = [require_column(self.table, self.input.name, "rule", name) for name in current]
        in_use = [name for name in taken if data.is_in_use(name)]
        ballot.make_room(in_use, self.input.name)
        every_row = np.arange(self.table.num_rows)
        for name in in_use:
            yield Answers(name, every_row, self._cast(name, name, every_row))
        for name in filter(data.is_retired, columns):
            with contextlib.suppress(InputError):
                yield Answers(name, every_row, self._cast(name, name, every_row))

    def _long(self, ballot: Ballot) -> Iterator[Answers]:
        encoded = as_strings(self.table[self.source_column]).dictionary_encode()
        names = encoded.dictionary.to_pylist()
        which = encoded.indices.to_numpy()
        if "" in names:
            place = self._place(str(self.source_column), int(np.argmax(which == names.index(""))))
            raise InputError(f"{place}: the source is empty. Name it.")
        ballot.make_room(names, self.input.name)
        order = np.lexsort((self._moments(), which))
        by_source = dict(zip(names, np.split(order, np.cumsum(np.bincount(which))[:-1]), strict=False))
        if self.shape.hits:
            yield from self._hits(by_source, self.shape.hits)
            return
        for name, places in by_source.items():
            yield Answers(name, places, self._cast(name, str(self.label_column), places))

    def _hits(self, by_source: dict[str, np.ndarray], hits: Hits) -> Iterator[Answers]:
        """A rule that the config names is a source even on a day when it has no hits."""
        seen = {name.casefold() for name in by_source}
        named = [name for rules in hits.declared().values() for name in rules if not set(name) & set("*?[")]
        silent = {name: np.empty(0, int) for name in named if name.casefold() not in seen}
        declared = self.input.config.data.classes
        classes = {name: class_of_rule(name, hits, declared, self.input.name) for name in by_source | silent}
        if unknown := [name for name, label in classes.items() if label is None]:
            count = sum(len(by_source[name]) for name in unknown)
            found = (
                f"{self.input.name}: {count} of {self.table.num_rows} hits are from rules that have no class: "
                f"{', '.join(map(repr, unknown[:8]))}."
            )
            keys = "its class" if declared else "positive, negative"
            remedy = f"List each under {keys} or ignore, in the table's hits."
            if count == self.table.num_rows:
                raise InputError(f"{found} {remedy}")
            self.faults.notes.append(f"{found} They are not used. {remedy}")
        by_position = names_a_side(hits, declared)
        for name, places in (by_source | silent).items():
            if classes[name] != -1 and classes[name] is not None:
                labels = np.full(len(places), classes[name], np.int8)
                yield Answers(name, places, Cast(labels, by_position=by_position))

    def _cast(self, source: str, column: str, places: np.ndarray) -> Cast:
        def place(row: int) -> str:
            return self._place(column, places[row])

        cells = self.table[column].take(places)
        if scoring := self.shape.scoring(source):
            return read_scores(cells, scoring, self.input.config.data.classes, place)
        return read_spelled(cells, self.vocabulary, self.advice, place)

    def _moments(self) -> np.ndarray:
        """What orders a source's answers. Rows of one moment keep the table's order."""
        if not self.shape.time:
            return np.zeros(self.table.num_rows)
        column = require_column(self.table, self.input.name, "time", self.shape.time)
        return read_moments(self.table[column], f"{self.input.name}, column {column!r}")

    def _place(self, column: str, row: int) -> str:
        return f"{self.input.name}, column {column!r}, row {self.input.rows.numbers[row]}"

    def _check_strays(self, vote_ids: pa.Array, is_stray: np.ndarray, total: int) -> None:
        if len(strays := np.flatnonzero(is_stray)):
            found = (
                f"{self.input.name}, column {self.id_column!r}: {len(strays)} of {total} rows have votes but no "
                f"features, such as id {vote_ids[strays[0]].as_py()!r} on row {self.input.rows.numbers[strays[0]]}."
            )
            remedy = "Add those ids to the day's features, or remove their votes. Ids must match as text: 7 is not 007."
            self.faults.tolerate(len(strays), total, found, outcome="They are not used.", remedy=remedy)

    def _check_repeats(self, vote_ids: pa.Array, keys: np.ndarray) -> None:
        if repeat := ids.first_repeat(keys):
            count = len(keys) - len(np.unique(keys))
            first, second = self.input.rows.numbers[list(repeat)]
            found = (
                f"{self.input.name}, column {self.id_column!r}: duplicate id {vote_ids[repeat[0]].as_py()!r}, on rows "
                f"{first} and {second}; {count} of {len(keys)} rows repeat an id."
            )
            remedy = f"Keep one row for each id. {LONG_FORM}"
            self.faults.tolerate(count, len(keys), found, outcome="Their votes are merged.", remedy=remedy)

    def _note_changes(self, vote_ids: pa.Array, changes: list[tuple[int, str]], answered: int) -> None:
        place, source = min(changes)
        found = (
            f"{self.input.name}, row {self.input.rows.numbers[place]}: duplicate votes from {source!r} on id "
            f"{vote_ids[place].as_py()!r}, for different classes; {len(changes)} of {answered} votes change an answer."
        )
        remedy = "Keep one vote for each source and id, and give each source a name of its own."
        self.faults.tolerate(len(changes), answered, found, outcome="The later vote stands.", remedy=remedy)


def _long_columns(source: Input, shape: VoteTable, table: pa.Table) -> tuple[str | None, str | None]:
    """The columns of who voted and of the vote, in a table with a row for each vote."""
    source_names = [shape.source] if shape.source else ["source", "worker"]
    label_names = [shape.label] if shape.label else ["label", "vote"]
    if shape.is_long:
        who = require_column(table, source.name, "source", *source_names)
        return who, None if shape.hits else require_column(table, source.name, "label", *label_names)
    has_rule_columns = shape.columns or find_column(table, *source.config.data.sources)
    found = (find_column(table, *source_names), find_column(table, *label_names))
    return found if all(found) and not has_rule_columns else (None, None)
