"""A table of gold as labels: which spellings it uses, and which row each label is for."""

import datetime as dt
import re

import pyarrow as pa

from labelmill.config.data import Data
from labelmill.config.inputs import GoldTable
from labelmill.config.spellings import VoteValues, spelling
from labelmill.steps.ingest.days import read_days
from labelmill.steps.ingest.spellings import Meanings, decode, describe, meaning_of, meanings_of
from labelmill.store.day import GOLD_SCHEMA
from labelmill.store.keys import keys_of
from labelmill.tables import find_column, ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import NUMBER, as_strings

DECLARE = "Declare the gold's own spellings, as in gold: {path: ..., values: {positive: [1], negative: [%s]}}."


def read_gold(table: pa.Table, file: str, data: Data, date: dt.date) -> pa.Table:
    """The filled-in labels. Only a table of many days may have some for days after `date`."""
    gold = data.gold_table or GoldTable(path=file)
    id_column = require_column(table, file, "id", gold.id or data.id, data.id, "id")
    label_column = require_column(table, file, "label", gold.label or "label", "label")
    where = f"{file}, column {label_column!r}"
    if data.classes:
        meanings = meanings_of(VoteValues(), data.classes)
        advice = "Write one of data.classes."
    elif gold.values:
        meanings = meanings_of(gold.values)
        advice = f"Write {describe(gold.values)}, as data.gold.values says."
    else:
        meanings = _settle(as_strings(table[label_column]).unique().to_pylist(), data, where)
        advice = "Write 1 for positive and 0 for negative, or declare other spellings in data.gold.values."
    labels = decode(table[label_column], meanings, lambda row: f"{where}, row {row + 1}", "gold", advice)
    keys = keys_of(ids.read_ids(table, id_column, file))
    return pa.table([keys, labels, _dates(table, file, data, gold, date)], schema=GOLD_SCHEMA).filter(labels >= 0)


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


def _settle(texts: list[str], data: Data, where: str) -> Meanings:
    """Gold that declares no spellings may be 1 and 0, or spelled as votes are. The file must show which."""
    filled = [text for text in texts if meaning_of(text, {"": -1}) is None]
    candidates = [VoteValues(), data.vote_values, *(table.values for table in data.vote_tables if table.values)]
    readings = [{text: meaning_of(text, meanings_of(values)) for text in texts} for values in candidates]
    readings = [reading for reading in readings if None not in reading.values()] or readings
    if not any({0, 1} <= labels for labels in _labels_by_text(readings).values()):
        # They differ only in what is no label, so a reading under which every filled cell is one holds.
        readings = [reading for reading in readings if all(reading[text] in (0, 1) for text in filled)] or readings

    meanings = {"": -1}
    for text, labels in _labels_by_text(readings).items():
        if len(labels) > 1:
            raise InputError(f"{where}: {text!r} is ambiguous: the votes give it a meaning of their own. {DECLARE % 0}")
        meanings[spelling(text)] = labels.pop()
    for text in filled:
        if meanings.get(spelling(text)) == -1 and re.fullmatch(NUMBER, text) and 0 not in meanings.values():
            raise InputError(f"{where}: {text!r} is ambiguous: it could mean negative, or no label. {DECLARE % text}")
    return meanings


def _labels_by_text(readings: list[dict[str, int | None]]) -> dict[str, set[int]]:
    labels: dict[str, set[int]] = {}
    for reading in readings:
        for text, label in reading.items():
            if label is not None:
                labels.setdefault(text, set()).add(label)
    return labels
