"""A day's rows and the votes that came in files, before the config's rules are applied."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.pipeline.workbench.latest import awaited_votes
from labelmill.steps.ingest import rereading
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.features import feature_inputs, join_features, other_days_keys
from labelmill.steps.ingest.inputs import Input
from labelmill.steps.ingest.votes import read_votes, vote_inputs
from labelmill.store.calendar import StoredDay
from labelmill.store.day import INGEST, Day
from labelmill.store.fingerprints import digest
from labelmill_serving import InputError
from labelmill_serving.columns import Kind


class DayRows(NamedTuple):
    date: dt.date
    ids: pa.Array
    keys: np.ndarray
    table: pa.Table
    votes: dict[str, np.ndarray]
    origin: str
    content: str
    awaited: list[str]


def read_day(config: Config, date: dt.date, stored: list[StoredDay], kinds: dict[str, Kind], faults: Faults) -> DayRows:
    """From the user's files; what is gone of them comes from the store. `kinds` has those that are settled."""
    features = feature_inputs(config, date, kinds)
    votes = vote_inputs(config, date)
    absent = [name for source in features if (name := source.awaited())]
    own = next((each for each in stored if each.day.date == date and each.ingest), None)
    if own and (absent or awaited_votes(votes)):
        INGEST.require(config, date)
        return stored_rows(own.day, np.arange(own.day.summary.rows))
    if absent:
        day = f" for {date}" if config.data.has_days else ""
        raise InputError(
            f"there are no rows{day}: nothing matches {' or '.join(absent)} in {config.folder}. "
            f"Check {'the date, and ' if day else ''}data.features in the config."
        )
    return _from_files(config, features, votes, stored, faults)


def stored_rows(day: Day, rows: np.ndarray) -> DayRows:
    sources = list(day.summary.sources)
    return DayRows(
        date=day.date,
        ids=day.ids().take(rows).combine_chunks(),
        keys=day.keys[rows],
        table=day.features(day.summary.columns, rows),
        votes=dict(zip(sources, day.votes(sources, rows).T, strict=True)),
        origin="the store",
        content=day.summary.content,
        awaited=[],
    )


def _from_files(
    config: Config, inputs: list[Input], vote_tables: list[Input], stored: list[StoredDay], faults: Faults
) -> DayRows:
    date = inputs[0].date
    last = stored[-1].day.summary if stored else None
    known = [*config.columns.named(), *config.data.sources, *(last.columns if last else [])]
    features = join_features(inputs, known, faults)
    present = [source for source in vote_tables if not source.awaited()]
    content = digest([*(source.checksums for source in [*inputs, *present]), []])
    votes = {}
    if rereading.of_day(config, date, content):  # its positions stand for the classes that they did when it was run
        day = next(each.day for each in stored if each.day.date == date)
        votes = stored_rows(day, np.arange(day.summary.rows)).votes
    elif present:
        sources = list(last.sources) if last else []
        votes = read_votes(present, np.sort(features.keys), other_days_keys(inputs[0]), sources, faults).by_name()
    ranks = np.argsort(np.argsort(features.keys))  # those votes are in the order of the keys
    answers = _answer_columns(config)
    return DayRows(
        date=date,
        ids=features.ids,
        keys=features.keys,
        table=pa.table({name: values for name, values in features.columns.items() if name.casefold() not in answers}),
        votes={name: cast[ranks] for name, cast in votes.items()},
        origin=inputs[0].place,
        content=content,
        awaited=awaited_votes(vote_tables),
    )


def _answer_columns(config: Config) -> set[str]:
    """The votes and the gold, where they are in the features' own file. No rule reads them, and no view shows them."""
    data = config.data
    shared = [table for table in data.vote_tables if data.holds_features(table)]
    names = [name for table in shared for name in (table.source, table.label, *table.columns)]
    if shared:
        names += [*data.sources, *data.retired]
    if (gold := data.gold_table) and data.holds_features(gold):
        names.append(gold.label or "label")
    return {name.casefold() for name in names if name}
