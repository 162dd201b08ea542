"""Reads each table of votes by its shape: a column for each source, a row for each vote, or a log of hits."""

import datetime as dt
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.config.inputs import Hits, VoteTable, matches
from labelmill.config.spellings import Vocabulary
from labelmill.steps.ingest.ballot import Answers, Ballot, Changes, too_many_or_none
from labelmill.steps.ingest.casts import Cast, advice_on_votes, class_of_rule, names_a_side, read_scores, read_spelled
from labelmill.steps.ingest.days import read_moments
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.inputs import Input
from labelmill.store.keys import keys_of, positions
from labelmill.store.pieces import Pieces
from labelmill.store.spill import Spill
from labelmill.tables import find_column, ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

LONG_FORM = "If each row is one vote, name its columns, as in votes: {path: ..., source: worker, label: answer}."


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
        day_rows = self._day_rows(day_keys, other_days)
        sources: list[str] = []
        answers = self._long(ballot, day_rows, sources) if self.source_column else self._wide(ballot, day_rows, sources)
        self._note_changes(ballot.enter(answers))
        ballot.soft.update(name for name in sources if self.shape.scoring(name) == SOFT and not self.shape.hits)
        for pattern in self.shape.scores:
            if not any(matches(source, pattern) for source in sources):
                self.faults.notes.append(f"{self.input.name} has no source {pattern!r}, which its scores name.")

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
