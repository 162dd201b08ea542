"""A day's features: the first table's rows, with the other tables joined to them on the id."""

import datetime as dt
import difflib
import logging
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config import Config
from labelmill.config.inputs import FeatureTable
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.inputs import Input
from labelmill.store.calendar import StoredDay
from labelmill.store.keys import keys_of, positions
from labelmill.tables import ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import Kind, as_strings
from labelmill_serving.columns.kinds import FALLBACK

log = logging.getLogger(__name__)


class Features(NamedTuple):
    ids: pa.Array
    keys: np.ndarray
    columns: dict[str, pa.Array]  # all but the id, in the order of `ids`
    ignored: dict[str, pa.Array] = {}


def feature_inputs(config: Config, date: dt.date, kinds: dict[str, Kind]) -> list[Input]:
    """`kinds` has those that are known already. The config's own come first."""
    data = config.data
    never_numbers = dict.fromkeys([*_dropped(config), *_source_columns(config)], FALLBACK)
    kinds = kinds | never_numbers | config.columns.kinds()
    return [
        Input(config=config, table=table, date=date, keys=[table.id or data.id], kinds=kinds, guess_numbers=True)
        for table in data.feature_tables
    ]


def join_features(inputs: list[Input], known: list[str], faults: Faults) -> Features:
    """`known` has columns' names as they should be spelled."""
    first, *others = inputs
    features = _read(first, known, faults)
    for other in others:
        features.columns.update(_joined(features, first, other, _read(other, known, faults), faults))
    return features


def read_features(config: Config, inputs: list[Input], earlier: list[StoredDay], faults: Faults) -> Features:
    """The columns to store, by name."""
    file = " and ".join(source.name for source in inputs)
    named = config.columns.named() + config.report.slices
    known = named + _source_columns(config) + (earlier[-1].day.summary.columns if earlier else [])
    features = join_features(inputs, known, faults)
    if features.ids[-1].as_py().lower() in ("total", "totals", "grand total", "sum"):
        faults.notes.append(f"{file}: the last row's id is {features.ids[-1].as_py()!r}. If it is a sum, remove it.")
    names = sorted(set(features.columns) - _not_features(config, inputs, list(features.columns)), key=tables.by_name)
    if not set(names) - set(config.columns.ignore):
        raise InputError(f"{file} has no feature columns besides {config.data.id!r}. Add some.")
    # Later on, a declared column that goes missing is a broken schema, and validation's concern.
    if not earlier and (unknown := sorted(set(named) - set(features.columns) - {config.data.id})):
        close = difflib.get_close_matches(unknown[0], features.columns, n=1)
        raise InputError(
            f"the config names the column {unknown[0]!r}, and {file} has no such column. "
            + (f"Did you mean {close[0]!r}?" if close else "Remove it from the config.")
        )
    ignored = _for_rules_alone(config, inputs, [name for name in features.columns if name not in names])
    return features._replace(
        columns={name: features.columns[name] for name in names},
        ignored={name: features.columns[name] for name in ignored},
    )


def keeps_ignored_columns(config: Config) -> bool:
    """Any of them may be read by a rule that has yet to be written, when the day's files are gone."""
    has_day_column = config.data.date or any(table.date for table in config.data.feature_tables)
    return bool(config.rules and (_dropped(config) or has_day_column))


def other_days_keys(first: Input) -> np.ndarray:
    """The ids in a table of many days, whichever day they are on."""
    if not first.date_column:
        return np.empty(0, np.uint64)
    return keys_of(ids.spell(first.whole[_id_column(first, first.whole)]))


def _dropped(config: Config) -> list[str]:
    """Ignored columns are not stored among the features, unless the report slices by them."""
    return [name for name in config.columns.ignore if name not in config.report.slices]


def _not_features(config: Config, inputs: list[Input], columns: list[str]) -> set[str]:
    # A feature may share its name with a rule in another file, and the day's own column may be a time.
    unless_declared = {name for name in columns if config.is_retired_column(name)}
    unless_declared |= {source.date_column for source in inputs if source.date_column}
    never = {*_dropped(config), *_source_columns(config), *_answers(config, columns)}
    return never | (unless_declared - set(config.columns.kinds()))


def _for_rules_alone(config: Config, inputs: list[Input], not_features: list[str]) -> list[str]:
    """The ignored columns and the day's own. Gold is never among them, so that no rule can copy it."""
    if not keeps_ignored_columns(config):
        return []
    readable = {*_dropped(config), *(source.date_column for source in inputs)} - _answers(config, not_features)
    return sorted((name for name in not_features if name in readable), key=tables.by_name)


def _source_columns(config: Config) -> list[str]:
    """With no table of votes, data.sources chooses among the rules, and a rule may be named after a feature."""
    return config.data.sources if config.data.vote_tables else []


def _answers(config: Config, columns: list[str]) -> set[str]:
    """The columns that a table of votes or the gold takes from the same file."""
    data = config.data
    shared = [table for table in data.vote_tables if data.holds_features(table)]
    answers = [name for table in shared for name in (table.source, table.label, *table.columns)]
    if (gold := data.gold_table) and data.holds_features(gold):
        answers.append(gold.label or "label")
    folded = {name.casefold() for name in answers if name}
    return {name for name in columns if name.casefold() in folded}


def _id_column(source: Input, table: pa.Table) -> str:
    return require_column(table, source.name, "id", *source.keys)


def _read(source: Input, known: list[str], faults: Faults) -> Features:
    assert isinstance(source.table, FeatureTable)
    source.check_days(faults)
    table = tables.respell(tables.without_index(source.rows.table, [*source.keys, *known]), known)
    if not table.num_rows:
        raise InputError(f"{source.name} is empty: it has a header and no rows. Write the file again.")
    id_column = _id_column(source, table)
    names = [require_column(table, source.name, "feature", name) for name in source.table.columns]
    row_ids = ids.read_ids(table, id_column, source.name)
    # Arrow joins a column's chunks for every `take`, unless that is done once.
    columns = {name: table[name].combine_chunks() for name in names or table.column_names if name != id_column}
    features = Features(row_ids, keys_of(row_ids), columns)
    data = source.config.data
    if any(votes.is_long and votes.origin == source.table.origin for votes in data.vote_tables):
        return _one_row_for_each_id(features, source)
    if repeat := ids.first_repeat(features.keys):
        first, second = source.rows.numbers[list(repeat)]
        many_days = "" if source.date_column else " If the table holds many days, name their column in data.date."
        raise InputError(
            f"{source.name}, column {id_column!r}: duplicate id {row_ids[repeat[0]].as_py()!r}, "
            f"on rows {first} and {second}. Keep one row for each id in a day.{many_days}"
        )
    return features


def _one_row_for_each_id(features: Features, source: Input) -> Features:
    """A crowd tool's export repeats a task's features beside each of its answers."""
    _, first, which = np.unique(features.keys, return_index=True, return_inverse=True)
    not_features = _not_features(source.config, [source], list(features.columns))
    for name, values in features.columns.items():
        row = -1 if name in not_features else _first_difference(values, values.take(first[which]))
        if row >= 0:
            raise InputError(
                f"{source.name}, column {name!r}, row {source.rows.numbers[row]}: the value differs from that on "
                f"another row of id {features.ids[row].as_py()!r}. List only the task's own columns, as in "
                "features: {path: ..., columns: [text]}."
            )
    columns = {name: values.take(first) for name, values in features.columns.items()}
    return Features(features.ids.take(first), features.keys[first], columns)


def _joined(features: Features, first: Input, other: Input, more: Features, faults: Faults) -> dict[str, pa.Array]:
    """The further table's columns, for the first table's rows."""
    order = np.argsort(more.keys)
    found = positions(features.keys, more.keys[order])
    absent = np.flatnonzero(found < 0)
    if len(absent) == len(found):
        raise InputError(
            f"{other.name} has none of the ids of {first.name}: it has {more.ids[0].as_py()!r}, and that has "
            f"{features.ids[0].as_py()!r}. Name its id column, as in {{path: ..., id: ...}}. Ids must match as text."
        )
    if len(absent):
        faults.notes.append(
            f"{other.name} lacks {len(absent)} of the day's {len(found)} ids, such as "
            f"{features.ids[absent[0]].as_py()!r}. Its columns are empty on those rows."
        )
    if unused := len(order) - len(found) + len(absent):
        log.info("ingest: %d rows of %s are not used, as %s lacks their ids", unused, other.name, first.name)
    rows = pa.array(order[found], mask=found < 0)
    columns = {name: values.take(rows) for name, values in more.columns.items()}
    not_features = _not_features(other.config, [first, other], list(columns))
    for name in sorted(set(columns) & set(features.columns)):
        values = columns.pop(name).filter(found >= 0)
        if name not in not_features and _first_difference(values, features.columns[name].filter(found >= 0)) >= 0:
            raise InputError(
                f"{other.name} has a column {name!r}, and an earlier table of data.features has it with other values. "
                "Rename one, or list the columns to take, as in {path: ..., columns: [a, b]}."
            )
    return columns


def _first_difference(values: pa.Array, others: pa.Array) -> int:
    return pc.index(pc.not_equal(as_strings(values), as_strings(others)), True).as_py()
