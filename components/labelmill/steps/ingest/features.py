"""A day's features: the first table's rows, with the other tables joined to them on the id."""

import datetime as dt
import difflib
import logging
from collections.abc import Iterator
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
from labelmill.store.keys import count_repeats, keys_of, positions
from labelmill.store.pieces import Pieces, places_of
from labelmill.store.spill import Spill
from labelmill.tables import ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import Kind, as_strings
from labelmill_serving.columns.kinds import FALLBACK

log = logging.getLogger(__name__)
ID = " id"  # no table that has been read has a name that starts with a space


class Features(NamedTuple):
    rows: Pieces  # in the table's order, with the ids under `ID`
    keys: np.ndarray
    columns: list[str]  # all but the id
    ignored: list[str] = []

    def id_at(self, row: int) -> str:
        return self.rows.cell(ID, row)[0].as_py()


def feature_inputs(config: Config, date: dt.date, kinds: dict[str, Kind]) -> list[Input]:
    """`kinds` has those that are known already. The config's own come first."""
    data = config.data
    never_numbers = dict.fromkeys([*_dropped(config), *_source_columns(config)], FALLBACK)
    kinds = kinds | never_numbers | config.columns.kinds()
    return [
        Input(config=config, table=table, date=date, keys=[table.id or data.id], kinds=kinds, guess_numbers=True)
        for table in data.feature_tables
    ]


def join_features(inputs: list[Input], earlier: list[StoredDay], faults: Faults) -> Features:
    """The columns are spelled as in the config, or else as on the last `earlier` day."""
    first, *others = inputs
    config = first.config
    stored = earlier[-1].day.summary.columns if earlier else []
    known = [*config.columns.named(), *config.report.slices, *_source_columns(config), *stored]
    features = _read(first, known, faults)
    for other in others:
        features = _joined(features, first, other, _read(other, known, faults), faults)
    return features


def read_features(config: Config, inputs: list[Input], earlier: list[StoredDay], faults: Faults) -> Features:
    """The columns to store, by name."""
    file = " and ".join(source.name for source in inputs)
    named = config.columns.named() + config.report.slices
    features = join_features(inputs, earlier, faults)
    last_id = features.id_at(len(features.keys) - 1)
    if last_id.lower() in ("total", "totals", "grand total", "sum"):
        faults.notes.append(f"{file}: the last row's id is {last_id!r}. If it is a sum, remove it.")
    names = sorted(set(features.columns) - _not_features(config, inputs, features.columns), key=tables.by_name)
    if not set(names) - set(config.columns.ignore):
        raise InputError(f"{file} has no feature columns besides {config.data.id!r}. Add some.")
    # Later on, a declared column that goes missing is a broken schema, and validation's concern.
    if not earlier and (unknown := sorted(set(named) - set(features.columns) - {config.data.id})):
        close = difflib.get_close_matches(unknown[0], features.columns, n=1)
        raise InputError(
            f"the config names the column {unknown[0]!r}, and {file} has no such column. "
            + (f"Did you mean {close[0]!r}?" if close else "Remove it from the config.")
        )
    readable = rule_columns(inputs, features.columns) if keeps_ignored_columns(config) else []
    ignored = sorted(set(readable) - set(names), key=tables.by_name)
    return features._replace(columns=names, ignored=ignored)


def rule_columns(inputs: list[Input], columns: list[str]) -> list[str]:
    """Those that a rule may read: the features, the ignored ones and the day's own. Gold is never among them."""
    config = inputs[0].config
    for_rules_alone = {*_dropped(config), *(source.date_column for source in inputs)} - _answer_columns(config, columns)
    hidden = _not_features(config, inputs, columns) - for_rules_alone
    return [name for name in columns if name not in hidden]


def keeps_ignored_columns(config: Config) -> bool:
    """Any of them may be read by a rule that has yet to be written, when the day's files are gone."""
    has_day_column = config.data.date or any(table.date for table in config.data.feature_tables)
    return bool(config.rules and (_dropped(config) or has_day_column))


def other_days_keys(first: Input) -> np.ndarray:
    """The ids in a table of many days, whichever day they are on, as sorted keys."""
    if not first.date_column:
        return np.empty(0, np.uint64)
    parts = first.whole.parts(_id_column(first, first.whole.outline()))
    return np.sort(np.concatenate([keys_of(ids.spell(part)) for part in parts]))


def _dropped(config: Config) -> list[str]:
    """Ignored columns are not stored among the features, unless the report slices by them."""
    return [name for name in config.columns.ignore if name not in config.report.slices]


def _not_features(config: Config, inputs: list[Input], columns: list[str]) -> set[str]:
    # A feature may share its name with a rule in another file, and the day's own column may be a time.
    unless_declared = {name for name in columns if config.is_retired_column(name)}
    unless_declared |= {source.date_column for source in inputs if source.date_column}
    never = {*_dropped(config), *_source_columns(config), *_answer_columns(config, columns)}
    return never | (unless_declared - set(config.columns.kinds()))


def _source_columns(config: Config) -> list[str]:
    """With no table of votes, data.sources chooses among the rules, and a rule may be named after a feature."""
    return config.data.sources if config.data.vote_tables else []


def _answer_columns(config: Config, columns: list[str]) -> set[str]:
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
    rows = source.tidy_rows(known, keep=[*source.keys, *known])
    if not len(rows):
        raise InputError(f"{source.name} is empty: it has a header and no rows. Write the file again.")
    outline = rows.outline()
    id_column = _id_column(source, outline)
    names = [require_column(outline, source.name, "feature", name) for name in source.table.columns]
    columns = [name for name in dict.fromkeys(names or rows.names) if name != id_column]
    row_ids = Pieces.of((pa.table({ID: part}) for part in source.ids_in(rows, id_column)), rows.spill, rows.sizes)
    keys = np.concatenate([keys_of(part) for part in row_ids.parts(ID)])
    features = Features(row_ids.beside(rows.select(columns)), keys, columns)
    data = source.config.data
    if any(votes.is_long and votes.origin == source.table.origin for votes in data.vote_tables):
        return _one_row_for_each_id(features, source)
    if count_repeats(keys) and (repeat := ids.first_repeat(keys)):
        first, second = map(source.number, repeat)
        many_days = "" if source.date_column else " If the table holds many days, name their column in data.date."
        raise InputError(
            f"{source.name}, column {id_column!r}: duplicate id {features.id_at(repeat[0])!r}, "
            f"on rows {first} and {second}. Keep one row for each id in a day.{many_days}"
        )
    return features


def _one_row_for_each_id(features: Features, source: Input) -> Features:
    """A crowd tool's export repeats a task's features beside each of its answers."""
    order = np.argsort(features.keys, kind="stable")
    keys = features.keys[order]
    is_first = np.append(True, keys[1:] != keys[:-1])
    not_features = _not_features(source.config, [source], features.columns)
    differing: dict[str, list[int]] = {name: [] for name in features.columns if name not in not_features}

    def firsts() -> Iterator[pa.Table]:
        """The first row that differs from its id's first is also the first that differs from its id's last."""
        rows = features.rows
        last = None
        for span, batch in zip(rows.spans, rows.moved(places_of(order, len(order)), rows.sizes), strict=True):
            with_last = pa.concat_tables([batch.slice(0, 1) if last is None else last, batch])
            for name, found in differing.items():
                texts = as_strings(with_last[name])
                differs = pc.not_equal(texts[1:], texts[:-1]).to_numpy(zero_copy_only=False) & ~is_first[span]
                found += np.sort(order[span][differs])[:1].tolist()
            last = batch.slice(len(batch) - 1)
            yield batch.filter(is_first[span])

    kept = Pieces.of(firsts(), Spill(features.rows.spill.folder))
    for name, found in differing.items():
        if found:
            raise InputError(
                f"{source.name}, column {name!r}, row {source.number(min(found))}: the value differs from that on "
                f"another row of id {features.id_at(min(found))!r}. List only the task's own columns, as in "
                "features: {path: ..., columns: [text]}."
            )
    return Features(kept, keys[is_first], features.columns)


def _joined(features: Features, first: Input, other: Input, more: Features, faults: Faults) -> Features:
    """With the further table's columns, for the first table's rows."""
    order = np.argsort(features.keys)
    found = positions(more.keys, features.keys[order])
    places = np.where(found < 0, -1, order[found])  # of the further table's rows in the first
    is_present = places_of(places, len(order)) >= 0
    absent = np.flatnonzero(~is_present)
    if len(absent) == len(order):
        raise InputError(
            f"{other.name} has none of the ids of {first.name}: it has {more.id_at(0)!r}, and that has "
            f"{features.id_at(0)!r}. Name its id column, as in {{path: ..., id: ...}}. Ids must match as text."
        )
    if len(absent):
        faults.notes.append(
            f"{other.name} lacks {len(absent)} of the day's {len(order)} ids, such as "
            f"{features.id_at(absent[0])!r}. Its columns are empty on those rows."
        )
    if unused := int((places < 0).sum()):
        log.info("ingest: %d rows of %s are not used, as %s lacks their ids", unused, other.name, first.name)
    rows = features.rows
    joined = Pieces.of(more.rows.moved(places, rows.sizes), rows.spill, rows.sizes)
    shared = set(more.columns) & set(features.columns)
    for name in sorted(shared - _not_features(other.config, [first, other], more.columns)):
        parts = zip(rows.spans, joined.parts(name), rows.parts(name), strict=True)
        if any(_differ(theirs.filter(is_present[span]), own.filter(is_present[span])) for span, theirs, own in parts):
            raise InputError(
                f"{other.name} has a column {name!r}, and an earlier table of data.features has it with other values. "
                "Rename one, or list the columns to take, as in {path: ..., columns: [a, b]}."
            )
    new = [name for name in more.columns if name not in shared]
    return Features(rows.beside(joined.select(new)), features.keys, features.columns + new)


def _differ(values: pa.ChunkedArray, others: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(as_strings(values), as_strings(others))).as_py())
