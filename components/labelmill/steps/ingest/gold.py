"""Enters gold files in the ledger: the day's own, and any for earlier dates that are new or have changed."""

import contextlib
import datetime as dt
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labelmill import tables
from labelmill.config import Config
from labelmill.config.data import Data
from labelmill.config.inputs import GoldTable
from labelmill.errors import UnreachableError
from labelmill.steps.ingest import rereading
from labelmill.steps.ingest.classes import is_plausible, only_class
from labelmill.steps.ingest.inputs import Input, checksum_of
from labelmill.steps.ingest.labels import gold_columns, holds_many_days, read_gold
from labelmill.store.classes import ClassMap
from labelmill.store.day import GOLD_SCHEMA, Tally, with_labels
from labelmill.store.fingerprints import digest, fingerprint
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
from labelmill.store.slots import Output, stored_days
from labelmill_serving import InputError

POOLED_DAYS = 30  # small files of one class are judged together over this span


class GoldFile(NamedTuple):
    date: dt.date
    path: str  # as the config spells it, without a URL's secrets
    key: str
    labels: pa.Table  # of `GOLD_SCHEMA`
    classes: list[str]  # what the labels' positions stand for
    by_position: bool = False
    content: str | None = None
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
    first_readings = rereading.GoldReadings(config, date)
    for arrived in _dates(config, gold, date) if gold else []:
        source = gold_input(config, arrived)
        if source and gold and not source.awaited():
            many_days = holds_many_days(config.data, gold)
            new += _read_many_days(source) if many_days else _read_file(source, first_readings, is_own=arrived == date)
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


def _read_file(source: Input, first_readings: rereading.GoldReadings, is_own: bool) -> list[GoldFile]:
    data = source.config.data
    content = digest(source.place, source.checksums)
    if first := first_readings.of(source.date, content):
        with contextlib.suppress(InputError):  # the other settings may only suit today's classes
            return _read_if_new(source, first.config.data, content)
        if first.by_position:
            return []  # the ledger has its labels
    try:
        return _read_if_new(source, data, content)
    except InputError as error:
        if is_own or isinstance(error, UnreachableError):
            raise
        source.check_unchanged()
        nothing = GOLD_SCHEMA.empty_table()
        return [GoldFile(source.date, source.place, _key(source, data), nothing, data.classes, error=str(error))]


def _read_if_new(source: Input, data: Data, content: str) -> list[GoldFile]:
    key = _key(source, data)
    entry = ARRIVALS.cached(source.config, source.date, key)
    if entry and not entry.result.error:
        return []
    labels, by_position = read_gold(_table(source), source.name, data, source.date)
    source.check_unchanged()
    return [GoldFile(source.date, source.place, key, labels, data.classes, by_position, content)]


def _table(source: Input) -> pa.Table:
    return source.whole.outline(gold_columns(source.config.data, source.whole.names))


def _key(source: Input, data: Data) -> str:
    spellings = [data.vote_values, *(table.values for table in data.vote_tables)]
    settings = [source.table, data.id, data.date, data.encoding, spellings, data.classes, data.renamed]
    return fingerprint(source.place, source.checksums, *settings)


def _read_many_days(source: Input) -> list[GoldFile]:
    """A label counts as having arrived on its row's day, so later days' labels wait. One with no day arrives now."""
    classes = source.config.data.classes
    labels, by_position = read_gold(_table(source), source.name, source.config.data, source.date)
    source.check_unchanged()
    path = source.place
    arrived = labels["date"].fill_null(source.date)
    files = []
    for date in sorted(day for day in arrived.unique().to_pylist() if day <= source.date):
        own = labels.filter(pc.equal(arrived, date))
        # A day's positions keep the classes that they first stood for, for as long as they are unchanged.
        key = fingerprint(path, checksum_of([own]), *([] if by_position else classes))
        if not ARRIVALS.cached(source.config, date, key):
            files.append(GoldFile(date, path, key, own, classes, by_position))
    return files


def _enter(config: Config, date: dt.date, file: GoldFile, votes: Tally) -> None:
    def write(folder: Path) -> Arrival:
        entry = None if ARRIVALS.damaged(config, file.date) else ARRIVALS.find(config, file.date)
        labels, former = _entered(config, entry, file.classes)
        notes: list[str] = []
        if not file.error and not len(file.labels):
            notes.append(f"{file.path} has no label filled in.")
        if file.by_position and file.classes != config.data.classes:
            notes.append(rereading.note(config, file.date, f"The labels in {file.path}", file.classes))
        if not file.error:
            labels = with_file(labels, _with_purposes(config, file, votes, notes), file.path, notes)
        pq.write_table(labels, folder / LABELS_FILE)
        return Arrival(
            tally=Tally.of(labels["label"].to_numpy()),
            classes=file.classes,
            former=former,
            content=file.content,
            by_position=file.by_position,
            pattern=gold_origin(config),
            collected_on=date,
            notes=notes,
            error=file.error,
        )

    ARRIVALS.produce(config, file.date, file.key, write, reusable=lambda entry: entry.error == file.error, quiet=True)


def _entered(config: Config, entry: Output[Arrival] | None, classes: list[str]) -> tuple[pa.Table, list[str]]:
    """An entry's labels at the positions of `classes`. Its other classes come after those, and are named."""
    if entry is None:
        return LEDGER_SCHEMA.empty_table(), []
    labels = labels_of(entry)
    stored = labels["label"].to_numpy()
    target = ClassMap.of(rereading.with_classes(config, classes))
    places = entry.result.places(target).astype(int)
    others = [place for place in np.unique(stored).tolist() if places[place] < 0]
    places[others] = target.count + np.arange(len(others))
    return with_labels(labels, places[stored]), [entry.result.names[place] for place in others]


def _with_purposes(config: Config, file: GoldFile, votes: Tally, notes: list[str]) -> pa.Table:
    purposes = purposes_of(config, file.labels["key"].to_numpy(), file.date)
    unasked = purposes == Purpose.SAMPLE
    tally = Tally.of(file.labels["label"].to_numpy()[unasked]).moved(ClassMap.of(config).places(file.classes))
    if tally.total and _is_one_class(config, file.date, tally, votes):
        purposes[unasked] = Purpose.ONE_CLASS.value
        only = only_class(tally, config.data.classes)
        notes.append(
            f"{file.path}: all {tally.total} gold labels are of one class ({only}). They are kept, and count once "
            "another class has labels too: `labelmill queue` picks rows. "
            "They are no fair sample, so they are left out of the rules' accuracies, and will skew calibration."
        )
    return in_ledger_form(file.labels, purposes, file.path)


def _is_one_class(config: Config, date: dt.date, tally: Tally, votes: Tally) -> bool:
    """Whether the labels are all of one class, by more than chance would explain."""
    if len(tally.seen) > 1:
        return False
    classes = ClassMap.of(config)
    entries = [ARRIVALS.find(config, date - dt.timedelta(back)) for back in range(1, POOLED_DAYS)]
    before = sum((entry.result.tally.moved(entry.result.places(classes)) for entry in entries if entry), Tally())
    pooled = tally + before
    if len(pooled.seen) > 1:
        return not is_plausible(tally, before) and not is_plausible(tally, votes)
    return not is_plausible(pooled, votes if votes.total else Tally.of(np.arange(classes.count)))


def with_file(entered: pa.Table, labels: pa.Table, path: str, notes: list[str]) -> pa.Table:
    """A file's labels replace those that it held before. Answers to the queue stay, and so do other files' labels."""
    spellings = [file for file in entered["file"].unique().to_pylist() if file and tables.redact(file) == path]
    was_in_file = pc.is_in(entered["file"], pa.array(spellings, pa.string())).to_numpy()
    is_in_file = np.isin(entered["key"].to_numpy(), labels["key"].to_numpy())
    unasked = np.isin(entered["purpose"].to_numpy(), [Purpose.SAMPLE, Purpose.ONE_CLASS])
    if withdrawn := int((was_in_file & unasked & ~is_in_file).sum()):
        notes.append(f"{path} has changed: {withdrawn} labels that it held are no longer in it, and are withdrawn.")
    stays = ~was_in_file | (~unasked & ~is_in_file)
    return pa.concat_tables([entered.filter(pa.array(stays, pa.bool_())), labels])
