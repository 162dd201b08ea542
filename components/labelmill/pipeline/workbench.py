"""Loads a day for the rule workbench, from the user's files or else from the store. Nothing is written."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.config.rules import Rule
from labelmill.pipeline.latest import days_on_offer
from labelmill.rules.applying import apply_rules
from labelmill.rules.sheet import Sheet
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.features import feature_inputs, join_features, other_days_keys
from labelmill.steps.ingest.gold import read_new_gold
from labelmill.steps.ingest.inputs import Input
from labelmill.steps.ingest.votes import read_votes, vote_inputs
from labelmill.store.calendar import stored_day
from labelmill.store.classes import ClassMap, moved
from labelmill.store.day import INGEST, with_labels
from labelmill.store.exclusions import excluded_days
from labelmill.store.keys import positions, set_aside
from labelmill.store.labels import Labels
from labelmill.store.ledger import arrivals, in_ledger_form, labels_of, purposes_of
from labelmill.store.slots import stored_days
from labelmill_serving import InputError
from labelmill_serving.columns import infer_kind
from labelmill_serving.columns.kinds import FALLBACK


class _Rows(NamedTuple):
    ids: pa.Array
    keys: np.ndarray
    table: pa.Table
    votes: dict[str, np.ndarray]
    origin: str


def load_sheet(config: Config, date: dt.date | None = None) -> Sheet:
    """A day's rows, with the votes of its files and of the config's rules as they are now. The latest by default."""
    faults = Faults()
    date = date or _latest_day(config)
    features = feature_inputs(config, date, {})
    if not any(source.awaited() for source in features):
        rows = _from_files(config, date, features, faults)
    elif INGEST.find(config, date):
        rows = _from_store(config, date)
    else:
        raise InputError(f"the files for {date} are missing: nothing matches {features[0].awaited()}.")
    declared = config.columns.kinds()
    kinds = {name: declared.get(name) or infer_kind(rows.table[name]) or FALLBACK for name in rows.table.column_names}

    def applied(rules: list[Rule]) -> dict[str, np.ndarray]:
        classes = config.data.classes
        return apply_rules(
            rules, rows.table, ids=rows.ids, classes=classes, kinds=kinds, folder=config.folder, where=rows.origin
        )

    votes = rows.votes | applied(config.rules)
    votes = {name: cast for name, cast in votes.items() if not config.data.is_retired(name)}
    labels = _labels(config, date)
    order = np.argsort(rows.keys)
    found = positions(labels.key, rows.keys[order])
    gold = np.full(len(rows.keys), -1, np.int8)
    gold[order[found[found >= 0]]] = labels.label[found >= 0]
    return Sheet(
        ids=rows.ids,
        table=rows.table,
        kinds=kinds,
        classes=config.data.classes,
        sources=list(votes),
        votes=np.column_stack([np.empty((len(gold), 0), np.int8), *votes.values()]),
        gold=gold,
        for_the_gate=(gold >= 0) & set_aside(rows.keys, has_gold=True),
        date=date if config.data.has_days else None,
        origin=rows.origin,
        notes=faults.notes,
    )


def _latest_day(config: Config) -> dt.date:
    today = dt.date.today()
    if not config.data.has_days:
        return today
    first = config.data.feature_tables[0]
    days = {*days_on_offer(config, first, today), *stored_days(config)} - excluded_days(config)
    if not days:
        raise InputError(f"no day has rows: nothing matches {first.origin} in {config.folder}.")
    return max(days)


def _from_files(config: Config, date: dt.date, inputs: list[Input], faults: Faults) -> _Rows:
    features = join_features(inputs, config.columns.named(), faults)
    order = np.argsort(features.keys)
    votes = {}
    if present := [source for source in vote_inputs(config, date) if not source.awaited()]:
        ballot = read_votes(present, features.keys[order], other_days_keys(inputs[0]), [], faults)
        votes = {name: cast[np.argsort(order)] for name, cast in ballot.by_name().items()}
    gold = config.data.gold_table
    answers = set(votes) if config.data.has_rules_among_features else set()
    if gold and config.data.holds_features(gold):
        answers.add(gold.label or "label")
    table = pa.table({name: values for name, values in features.columns.items() if name not in answers})
    return _Rows(features.ids, features.keys, table, votes, inputs[0].name)


def _from_store(config: Config, date: dt.date) -> _Rows:
    INGEST.require(config, date)
    stored = stored_day(config, date)
    assert stored
    day = stored.day
    sources = list(day.summary.sources)
    votes = dict(zip(sources, day.votes(sources).T, strict=True))
    return _Rows(day.ids().combine_chunks(), day.keys, day.features(day.summary.columns), votes, "the store")


def _labels(config: Config, date: dt.date) -> Labels:
    classes = ClassMap.of(config)
    arrived = {day: labels_of(entry, classes) for day, entry in arrivals(config).items()}
    for file in read_new_gold(config, date):
        labels = with_labels(file.labels, moved(file.labels["label"].to_numpy(), classes.places(file.classes)))
        arrived[file.date] = in_ledger_form(labels, purposes_of(config, labels["key"].to_numpy(), file.date), file.path)
    return Labels.of(dict(sorted(arrived.items())))
