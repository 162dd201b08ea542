"""Enters gold files in the ledger: the day's own, and any for earlier dates that are new or have changed."""

import datetime as dt
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labelmill import tables
from labelmill.config import Config
from labelmill.config.inputs import GoldTable
from labelmill.errors import UnreachableError
from labelmill.steps.ingest.classes import is_plausible
from labelmill.steps.ingest.inputs import Input, checksum_of
from labelmill.steps.ingest.labels import holds_many_days, read_gold
from labelmill.store.day import GOLD_SCHEMA, Tally
from labelmill.store.fingerprints import fingerprint
from labelmill.store.labels import Purpose
from labelmill.store.ledger import (
    ARRIVALS,
    LABELS_FILE,
    LEDGER_SCHEMA,
    Arrival,
    adopt_days_gold,
    gold_origin,
    in_ledger_form,
    labels_of,
    purposes_of,
)
from labelmill.store.pruning import retention_days
from labelmill.store.slots import stored_days
from labelmill_serving import InputError

POOLED_DAYS = 30  # small files of one class are judged together over this span


class GoldFile(NamedTuple):
    date: dt.date
    path: str  # as the config spells it, without a URL's secrets
    key: str
    labels: pa.Table  # of `GOLD_SCHEMA`
    error: str | None = None


def gold_input(config: Config, date: dt.date) -> Input | None:
    data = config.data
    gold = data.gold_table
    if gold is None:
        return None
    keys = [gold.id or data.id, "id"]
    # Row numbers only identify the rows of the features' own file.
    if keys[0] == tables.ROW_NUMBER:
        files = (tables.locate(table.name_on(date), config.folder) for table in (gold, data.feature_tables[0]))
        keys = keys if next(files) == next(files) else ["id"]
    return Input(config=config, table=gold, date=date, keys=keys, split_by_day=False)


def read_new_gold(config: Config, date: dt.date) -> list[GoldFile]:
    """The files up to `date` that the ledger lacks as they are now. Only a fault in the day's own is raised."""
    gold = config.data.gold_table
    new: list[GoldFile] = []
    for arrived in _dates(config, gold, date) if gold else []:
        source = gold_input(config, arrived)
        if source and gold and not source.awaited():
            many_days = holds_many_days(config.data, gold)
            new += _read_many_days(source) if many_days else _read_file(source, is_own=arrived == date)
    return new


def enter_gold(config: Config, date: dt.date, files: list[GoldFile], votes: Tally) -> None:
    """`date` is the day that is being run. Its `votes` show how common each class is."""
    adopt_days_gold(config)
    for file in files:
        _enter(config, date, file, votes)


def _dates(config: Config, gold: GoldTable, date: dt.date) -> list[dt.date]:
    """Oldest first. A path that several dates share belongs to the last of them."""
    stored = [day for day in stored_days(config) if day < date]
    dates = {date - dt.timedelta(back) for back in range(retention_days(config))}.union(stored)
    if gold.sql:  # each date costs a query, and labels that came before any row have none to match
        dates = {day for day in dates if day >= min(stored, default=date)}
    return list({gold.name_on(day): day for day in sorted(dates)}.values())


def _read_file(source: Input, is_own: bool) -> list[GoldFile]:
    data = source.config.data
    path = source.place
    spellings = [data.vote_values, *(table.values for table in data.vote_tables)]
    key = fingerprint(path, source.checksums, source.table, data.id, data.date, data.encoding, spellings)
    entry = ARRIVALS.cached(source.config, source.date, key)
    if entry and not entry.result.error:
        return []
    try:
        file = GoldFile(source.date, path, key, read_gold(source.whole, source.name, data, source.date))
    except InputError as error:
        if is_own or isinstance(error, UnreachableError):
            raise
        file = GoldFile(source.date, path, key, GOLD_SCHEMA.empty_table(), str(error))
    source.check_unchanged()
    return [file]


def _read_many_days(source: Input) -> list[GoldFile]:
    """A label counts as having arrived on its row's day, so later days' labels wait. One with no day arrives now."""
    labels = read_gold(source.whole, source.name, source.config.data, source.date)
    source.check_unchanged()
    path = source.place
    arrived = labels["date"].fill_null(source.date)
    files = []
    for date in sorted(day for day in arrived.unique().to_pylist() if day <= source.date):
        own = labels.filter(pc.equal(arrived, date))
        key = fingerprint(path, checksum_of(own))
        if not ARRIVALS.cached(source.config, date, key):
            files.append(GoldFile(date, path, key, own))
    return files


def _enter(config: Config, date: dt.date, file: GoldFile, votes: Tally) -> None:
    def write(folder: Path) -> Arrival:
        entry = None if ARRIVALS.damaged(config, file.date) else ARRIVALS.find(config, file.date)
        labels = labels_of(entry) if entry else LEDGER_SCHEMA.empty_table()
        notes: list[str] = []
        if not file.error and not len(file.labels):
            notes.append(f"{file.path} has no label filled in.")
        if not file.error:
            labels = _replace(labels, _with_purposes(config, file, votes, notes), file.path, notes)
        pq.write_table(labels, folder / LABELS_FILE)
        tally = Tally.of(labels["label"].to_numpy())
        return Arrival(tally=tally, pattern=gold_origin(config), collected_on=date, notes=notes, error=file.error)

    ARRIVALS.produce(config, file.date, file.key, write, reusable=lambda entry: entry.error == file.error, quiet=True)


def _with_purposes(config: Config, file: GoldFile, votes: Tally, notes: list[str]) -> pa.Table:
    purposes = purposes_of(config, file.labels["key"].to_numpy(), file.date)
    unasked = purposes == Purpose.SAMPLE
    tally = Tally.of(file.labels["label"].to_numpy()[unasked])
    if tally.total and _is_one_class(config, file.date, tally, votes):
        purposes[unasked] = Purpose.ONE_CLASS.value
        only = "positive" if tally.positive else "negative"
        notes.append(
            f"{file.path}: all {tally.total} gold labels are of one class ({only}). They are kept, and count once "
            "the other class has labels too: `labelmill queue` picks rows. "
            "They are no fair sample, so they are left out of the rules' accuracies, and will skew calibration."
        )
    return in_ledger_form(file.labels, purposes, file.path)


def _is_one_class(config: Config, date: dt.date, tally: Tally, votes: Tally) -> bool:
    """Whether the labels are all of one class, by more than chance would explain."""
    if tally.positive and tally.negative:
        return False
    entries = [ARRIVALS.find(config, date - dt.timedelta(back)) for back in range(1, POOLED_DAYS)]
    before = sum((entry.result.tally for entry in entries if entry), Tally())
    pooled = tally + before
    if pooled.positive and pooled.negative:
        return not is_plausible(tally, before) and not is_plausible(tally, votes)
    return not is_plausible(pooled, votes if votes.total else Tally(positive=1, negative=1))


def _replace(entered: pa.Table, labels: pa.Table, path: str, notes: list[str]) -> pa.Table:
    """A file's labels replace those that it held before. Answers to the queue stay, and so do other files' labels."""
    spellings = [file for file in entered["file"].unique().to_pylist() if file and tables.redact(file) == path]
    was_in_file = pc.is_in(entered["file"], pa.array(spellings, pa.string())).to_numpy()
    is_in_file = np.isin(entered["key"].to_numpy(), labels["key"].to_numpy())
    unasked = np.isin(entered["purpose"].to_numpy(), [Purpose.SAMPLE, Purpose.ONE_CLASS])
    if withdrawn := int((was_in_file & unasked & ~is_in_file).sum()):
        notes.append(f"{path} has changed: {withdrawn} labels that it held are no longer in it, and are withdrawn.")
    stays = ~was_in_file | (~unasked & ~is_in_file)
    return pa.concat_tables([entered.filter(pa.array(stays, pa.bool_())), labels])
