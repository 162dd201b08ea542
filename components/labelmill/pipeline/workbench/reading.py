"""A day's rows and the votes that came in files, before the config's rules are applied."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.pipeline.workbench.latest import awaited_votes
from labelmill.steps.ingest import rereading
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.features import ID, feature_inputs, join_features, other_days_keys, rule_columns
from labelmill.steps.ingest.inputs import Input, content_of
from labelmill.steps.ingest.votes import read_votes, vote_inputs
from labelmill.store.calendar import StoredDay
from labelmill.store.day import INGEST, Day
from labelmill_serving import InputError
from labelmill_serving.columns import Kind

STORE = "the store"


class DayRows(NamedTuple):
    date: dt.date
    ids: pa.Array
    keys: np.ndarray
    table: pa.Table
    votes: dict[str, np.ndarray]
    origin: str
    content: str
    awaited: list[str]


def read_day(
    config: Config, date: dt.date, stored: list[StoredDay], kinds: dict[str, Kind], rules: list[str], faults: Faults
) -> DayRows:
    """From the user's files, or from the store if any is gone. `kinds` are settled, and `rules` names the config's."""
    features = feature_inputs(config, date, kinds)
    votes = vote_inputs(config, date)
    absent = [name for source in features if (name := source.awaited())]
    own = next((each for each in stored if each.day.date == date and each.ingest), None)
    if own and (absent or awaited_votes(votes)):
        INGEST.require(config, date)
        return _from_store(own.day)
    if absent:
        day = f" for {date}" if config.data.has_days else ""
        raise InputError(
            f"there are no rows{day}: nothing matches {' or '.join(absent)} in {config.folder}. "
            f"Check {'the date, and ' if day else ''}data.features in the config."
        )
    return _from_files(config, features, votes, stored, rules, faults)


def _stored_votes(day: Day) -> dict[str, np.ndarray]:
    sources = list(day.summary.sources)
    return dict(zip(sources, day.votes(sources).T, strict=True))


def _from_store(day: Day) -> DayRows:
    table = day.features(day.summary.columns)
    for name in day.summary.ignored or []:
        table = table.append_column(name, day.column(name))
    return DayRows(
        date=day.date,
        ids=day.ids().combine_chunks(),
        keys=day.keys,
        table=table,
        votes=_stored_votes(day),
        origin=STORE,
        content=day.summary.content,
        awaited=[],
    )


def _from_files(
    config: Config,
    inputs: list[Input],
    vote_tables: list[Input],
    stored: list[StoredDay],
    rules: list[str],
    faults: Faults,
) -> DayRows:
    date = inputs[0].date
    last = stored[-1].day.summary if stored else None
    features = join_features(inputs, stored, faults)
    present = [source for source in vote_tables if not source.awaited()]
    content = content_of([*inputs, *present])
    votes = {}
    if rereading.of_day(config, date, content):  # its positions stand for the classes that they did when it was run
        votes = _stored_votes(next(each.day for each in stored if each.day.date == date))
    elif present:
        sources = list(last.sources) if last else []
        ballot = read_votes(present, np.sort(features.keys), other_days_keys(inputs[0]), sources, faults, rules)
        votes = ballot.by_name()
    ranks = np.argsort(np.argsort(features.keys))  # those votes are in the order of the keys
    return DayRows(
        date=date,
        ids=features.rows.column(ID).combine_chunks(),
        keys=features.keys,
        table=features.rows.select(rule_columns(inputs, features.columns)).whole(),
        votes={name: cast[ranks] for name, cast in votes.items()},
        origin=inputs[0].place,
        content=content,
        awaited=awaited_votes(vote_tables),
    )
