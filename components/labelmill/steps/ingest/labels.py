"""A table of gold as labels: which spellings it uses, and which row each label is for."""

import datetime as dt
import re
from typing import NamedTuple

import pyarrow as pa

from labelmill.config.data import Data
from labelmill.config.inputs import GoldTable
from labelmill.config.spellings import Vocabulary, VoteValues, spelling
from labelmill.steps.ingest.days import read_days
from labelmill.steps.ingest.spellings import THIRD_CLASS, decode, describe, describe_classes, meaning_of
from labelmill.store.day import GOLD_SCHEMA
from labelmill.store.keys import keys_of
from labelmill.tables import find_column, ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import NUMBER, as_strings

DECLARE = "Declare the gold's own spellings, as in gold: {path: ..., values: {%s}}."


class GoldRead(NamedTuple):
    labels: pa.Table  # of `GOLD_SCHEMA`
    by_position: bool  # whether any label's class depends on the order of data.classes


def read_gold(table: pa.Table, file: str, data: Data, date: dt.date) -> GoldRead:
    """The filled-in labels. Only a table of many days may have some for days after `date`."""
    gold = data.gold_table or GoldTable(path=file)
    id_column = require_column(table, file, "id", gold.id or data.id, data.id, "id")
    label_column = require_column(table, file, "label", gold.label or "label", "label")
    where = f"{file}, column {label_column!r}"
    if gold.values:
        vocabulary = gold.values.vocabulary(data.classes, data.renamed)
    else:
        vocabulary = _settle(as_strings(table[label_column]).unique().to_pylist(), data, where)
    labels, by_position = decode(
        table[label_column], vocabulary, lambda row: f"{where}, row {row + 1}", "gold", _advice(data, gold)
    )
    keys = keys_of(ids.read_ids(table, id_column, file))
    every_row = pa.table([keys, labels, _dates(table, file, data, gold, date)], schema=GOLD_SCHEMA)
    return GoldRead(every_row.filter(labels >= 0), by_position)


def gold_columns(data: Data, names: list[str]) -> list[str]:
    """Those of a table's columns that `read_gold` may read. The table may hold the features too."""
    gold = data.gold_table
    assert gold is not None
    wanted = [gold.id, data.id, "id", gold.label, "label", gold.date, data.date, "date"]
    folded = {name.casefold() for name in wanted if name}
    return [name for name in names if name.casefold() in folded]


def _advice(data: Data, gold: GoldTable) -> str:
    if data.classes:
        meanings = (gold.values or VoteValues()).vocabulary(data.classes).meanings
        return (
            f"Write {describe_classes(data.classes, meanings)}. If it is a further class, add it at the end of "
            "data.classes. Declare other spellings in data.gold.values."
        )
    if gold.values:
        return f"Write {describe(gold.values)}, as data.gold.values says. {THIRD_CLASS}"
    return f"Write 1 for positive and 0 for negative, or declare other spellings in data.gold.values. {THIRD_CLASS}"


def holds_many_days(data: Data, gold: GoldTable) -> bool:
    return bool(gold.date or data.date) and not gold.is_dated


def _dates(table: pa.Table, file: str, data: Data, gold: GoldTable, date: dt.date) -> pa.Array:
    column = find_column(table, *filter(None, [gold.date, data.date, "date"]))
    if gold.date and not column:
        require_column(table, file, "date", gold.date)
    if not column:
        return pa.nulls(len(table), pa.date32())
    past_only = not holds_many_days(data, gold)
    latest = date if past_only else dt.date.today()
    advice = (
        f"Give the day of the labelled row as YYYY-MM-DD, no later than {latest}, or nothing for the id's latest row."
    )
    return read_days(table[column], f"{file}, column {column!r}", latest, advice, past_only)


def _settle(texts: list[str], data: Data, where: str) -> Vocabulary:
    """Gold that declares no spellings has the usual ones, or the votes' own. The file must show which."""
    filled = [text for text in texts if meaning_of(text, {"": -1}) is None]
    candidates = [VoteValues(), data.vote_values, *(table.values for table in data.vote_tables if table.values)]
    vocabularies = [values.vocabulary(data.classes, data.renamed) for values in candidates]
    readings = [{text: meaning_of(text, each.meanings) for text in texts} for each in vocabularies]
    readings = [reading for reading in readings if None not in reading.values()] or readings
    if all(len(labels - {-1}) < 2 for labels in _labels_by_text(readings).values()):
        # They differ only in what is no label, so a reading under which every filled cell is one holds.
        readings = [
            reading for reading in readings if all(reading[text] not in (None, -1) for text in filled)
        ] or readings

    meanings = {"": -1}
    for text, labels in _labels_by_text(readings).items():
        if len(labels) > 1:
            example = f"{data.classes[0]}: [0], ..." if data.classes else "positive: [1], negative: [0]"
            raise InputError(
                f"{where}: {text!r} is ambiguous: the votes give it a meaning of their own. {DECLARE % example}"
            )
        meanings[spelling(text)] = labels.pop()
    could_be_signs = data.class_count == 2 and 0 not in meanings.values()
    for text in filled:
        if could_be_signs and meanings.get(spelling(text)) == -1 and re.fullmatch(NUMBER, text):
            example = f"positive: [1], negative: [{text}]"
            raise InputError(
                f"{where}: {text!r} is ambiguous: it could mean negative, or no label. {DECLARE % example}"
            )
    return Vocabulary(meanings, frozenset().union(*(each.by_name for each in vocabularies)))


def _labels_by_text(readings: list[dict[str, int | None]]) -> dict[str, set[int]]:
    labels: dict[str, set[int]] = {}
    for reading in readings:
        for text, label in reading.items():
            if label is not None:
                labels.setdefault(text, set()).add(label)
    return labels
