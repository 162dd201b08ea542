"""Reads each table of votes by its shape: a column for each source, a row for each vote, or a log of hits."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.config import Config
from labelmill.config.inputs import Hits, Scoring, VoteTable, matches
from labelmill.config.spellings import Vocabulary
from labelmill.steps.ingest.ballot import Answers, Ballot, Changes, too_many_or_none
from labelmill.steps.ingest.casts import Cast, advice_on_votes, class_of_rule, names_a_side, read_scores, read_spelled
from labelmill.steps.ingest.days import read_moments
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.inputs import Input
from labelmill.steps.ingest.vote_rows import DAY_ROW, VoteRows
from labelmill.store.pieces import Pieces
from labelmill.store.spill import Spill
from labelmill.tables import find_column
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings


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
    """`keys` are the day's and `other_days` those of other days' features, both sorted.

    `known` spells the sources. `rules` names the config's own, which the tables need not have.
    """
    if not inputs:
        return Ballot(len(keys), None)
    ballot = Ballot(len(keys), Spill.in_store(inputs[0].config).folder)
    readers = [_Reader.of(source, known, faults) for source in inputs]
    for reader in readers:
        reader.enter(ballot, keys, other_days)
    if not ballot.sources and not rules:
        raise too_many_or_none(0, readers[0].input.name)
    data = inputs[0].config.data
    # Long votes only name the sources that voted, and a table that is optional may be absent.
    if len(inputs) == len(data.vote_tables) and not any(reader.source_column for reader in readers):
        first = readers[0]
        found = {name.casefold() for name in [*ballot.sources, *rules]}
        for name in data.sources:
            if name.casefold() not in found and not data.is_retired(name):
                require_column(first.table.outline().drop_columns(first.id_column), first.input.name, "rule", name)
    return ballot


@dataclass(frozen=True, kw_only=True)
class _Reader:
    input: Input
    shape: VoteTable
    table: Pieces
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
        table = source.tidy_rows(known, keep=source.keys)
        if not len(table) and not shape.hits and not shape.optional:
            raise InputError(f"{source.name} is empty: it has a header and no rows. Write the file again.")
        source_column, label_column = _long_columns(source, shape, table.outline())
        id_names = source.keys if source_column else source.keys[:1]
        data = source.config.data
        values = shape.values or data.vote_values
        return cls(
            input=source,
            shape=shape,
            table=table,
            id_column=require_column(table.outline(), source.name, "id", *id_names),
            source_column=source_column,
            label_column=label_column,
            vocabulary=values.vocabulary(data.classes, data.renamed),
            advice=advice_on_votes(values, data),
            faults=faults,
        )

    def enter(self, ballot: Ballot, day_keys: np.ndarray, other_days: np.ndarray) -> None:
        rows = VoteRows(self.input, self.table, self.id_column, self.faults)
        table = rows.matched(day_keys, other_days, is_wide=not self.source_column)
        if not self.source_column:
            sources = self._wide_sources(ballot)
            answers = self._wide(table, {name: ballot.number(name) for name in sources})
        else:
            counts = self._long_sources(ballot)
            classes = self._classes_of_hits(counts, self.shape.hits) if self.shape.hits else {}
            sources = list(classes if self.shape.hits else counts)
            answers = self._long(table, {name: ballot.number(name) for name in sources}, classes)
            if self.shape.hits and sources:
                ballot.by_position |= names_a_side(self.shape.hits, self.input.config.data.classes)
        self._note_changes(rows, ballot.enter(answers))
        ballot.soft.update(name for name in sources if self.shape.scoring(name) == "soft")
        for pattern in self.shape.scores:
            if not any(matches(source, pattern) for source in sources):
                self.faults.notes.append(f"{self.input.name} has no source {pattern!r}, which its scores name.")

    def _wide_sources(self, ballot: Ballot) -> list[str]:
        """A retired rule's votes are stored if they can be read, so that retiring it can be undone."""
        data = self.input.config.data
        columns = [name for name in self.table.names if name not in (self.id_column, self.input.date_column)]
        taken = columns
        if self.shape.columns:
            outline = self.table.outline()
            current = [name for name in self.shape.columns if not data.is_retired(name)]
            taken = [require_column(outline, self.input.name, "rule", name) for name in current]
        in_use = [name for name in taken if data.is_in_use(name)]
        ballot.make_room(in_use, self.input.name)
        return in_use + [name for name in columns if data.is_retired(name) and self._is_readable(name)]

    def _is_readable(self, source: str) -> bool:
        try:
            for cells in self.table.parts(source):
                self._cast(cells, self.shape.scoring(source), source, np.arange(len(cells)))
        except InputError:
            return False
        return True

    def _wide(self, table: Pieces, numbers: dict[str, int]) -> Iterator[Answers]:
        scorings = {name: self.shape.scoring(name) for name in numbers}
        for span, batch in zip(table.spans, table.select([DAY_ROW, *numbers]).batches(), strict=True):
            rows = batch[DAY_ROW].to_numpy()
            places = np.arange(span.start, span.stop)
            found = []
            for name, number in numbers.items():
                cast = self._cast(batch[name], scorings[name], name, places)
                found.append(Answers(rows, np.full(len(rows), number, np.int16), cast, places).votes())
            if found:
                yield Answers.joined(found)

    def _long_sources(self, ballot: Ballot) -> Counter[str]:
        """How many rows each source has."""
        column = str(self.source_column)
        counts: Counter[str] = Counter()
        for span, part in zip(self.table.spans, self.table.parts(column), strict=True):
            names = as_strings(part)
            distinct, own_counts = names.value_counts().flatten()
            counts.update(dict(zip(distinct.to_pylist(), own_counts.to_pylist(), strict=True)))
            if "" in counts:
                place = self._place(column, span.start + pc.index(names, "").as_py())
                raise InputError(f"{place}: the source is empty. Name it.")
        ballot.make_room(list(counts), self.input.name)
        return counts

    def _classes_of_hits(self, counts: Counter[str], hits: Hits) -> dict[str, int]:
        """Of the rules that are used. One that the config names is a source even on a day when it has no hits."""
        seen = {name.casefold() for name in counts}
        named = [name for rules in hits.declared().values() for name in rules if not set(name) & set("*?[")]
        silent = [name for name in named if name.casefold() not in seen]
        declared = self.input.config.data.classes
        classes = {name: class_of_rule(name, hits, declared, self.input.name) for name in [*counts, *silent]}
        if unknown := [name for name, label in classes.items() if label is None]:
            count = sum(counts[name] for name in unknown)
            found = (
                f"{self.input.name}: {count} of {len(self.table)} hits are from rules that have no class: "
                f"{', '.join(map(repr, unknown[:8]))}."
            )
            keys = "its class" if declared else "positive, negative"
            remedy = f"List each under {keys} or ignore, in the table's hits."
            if count == len(self.table):
                raise InputError(f"{found} {remedy}")
            self.faults.notes.append(f"{found} They are not used. {remedy}")
        return {name: label for name, label in classes.items() if label is not None and label >= 0}

    def _long(self, table: Pieces, numbers: dict[str, int], hit_classes: dict[str, int]) -> Iterator[Answers]:
        time = self.shape.time and require_column(self.table.outline(), self.input.name, "time", self.shape.time)
        needed = table.select(filter(None, [DAY_ROW, self.source_column, self.label_column, time]))
        for span, batch in zip(table.spans, needed.batches(), strict=True):
            encoded = as_strings(batch[self.source_column]).dictionary_encode()
            names = encoded.dictionary.to_pylist()
            which = encoded.indices.to_numpy()
            moments = read_moments(batch[time], f"{self.input.name}, column {time!r}") if time else np.zeros(len(batch))
            rows = batch[DAY_ROW].to_numpy()
            sources = np.array([numbers.get(name, -1) for name in names], np.int16)[which]
            places = np.arange(span.start, span.stop)
            if self.shape.hits:
                labels = np.array([hit_classes.get(name, -1) for name in names], np.int8)[which]
                yield Answers(rows, sources, Cast(labels), places, moments).votes()
                continue
            # The sources that are read alike are read together, since there may be thousands.
            scorings = [self.shape.scoring(name) for name in names]
            for scoring in {repr(scoring): scoring for scoring in scorings}.values():
                own = np.flatnonzero(np.array([other == scoring for other in scorings])[which])
                cast = self._cast(batch[self.label_column].take(own), scoring, str(self.label_column), places[own])
                yield Answers(rows[own], sources[own], cast, places[own], moments[own]).votes()

    def _cast(self, cells: pa.ChunkedArray, scoring: Scoring | None, column: str, places: np.ndarray) -> Cast:
        """`places` has each cell's row in the table."""

        def place(row: int) -> str:
            return self._place(column, places[row])

        if scoring:
            return read_scores(cells, scoring, self.input.config.data.classes, place)
        return read_spelled(cells, self.vocabulary, self.advice, place)

    def _place(self, column: str, row: int) -> str:
        return f"{self.input.name}, column {column!r}, row {self.input.number(row)}"

    def _note_changes(self, rows: VoteRows, changes: Changes) -> None:
        if changes.first is None:
            return
        place, source = changes.first
        found = (
            f"{self.input.name}, row {self.input.number(place)}: duplicate votes from {source!r} on id "
            f"{rows.id_at(place)!r}, for different classes; {changes.changed} of {changes.answered} votes change an "
            "answer."
        )
        remedy = "Keep one vote for each source and id, and give each source a name of its own."
        self.faults.tolerate(changes.changed, changes.answered, found, outcome="The later vote stands.", remedy=remedy)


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
