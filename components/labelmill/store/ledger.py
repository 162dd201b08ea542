"""The ledger of gold: every label that has arrived, whatever became of its day. Pruning never takes one.

`gold/<name>/<date>/` holds the labels of that date's file and, once the day is pruned, its labelled rows.
"""

import datetime as dt
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from pydantic import BaseModel

from labelmill.config import Config
from labelmill.config.classes import UNNAMED
from labelmill.store.classes import ClassMap, moved
from labelmill.store.day import GOLD_SCHEMA, INGEST, Day, Ingested, Tally, with_labels
from labelmill.store.labels import Purpose
from labelmill.store.slots import Output, Slot, day_folder, stored_days
from labelmill.tables import redact
from labelmill_serving.repository.files import Document

AREA = "gold"
LABELS_FILE = "labels.parquet"
# `date` is that of the labelled row, or null for the id's latest. `file` is the path as the config spells it.
LEDGER_SCHEMA = pa.schema([*GOLD_SCHEMA, ("purpose", pa.string()), ("file", pa.string())])
REQUEST_DAYS = 60  # how long a label may take to answer the queue

# What a day's rows are good for. Where only its votes were blocked, its features can still carry gold.
Standing = Literal["passed", "votes_blocked", "blocked", "excluded"]


class Arrival(BaseModel):
    """The labels of one date's gold file."""

    tally: Tally
    classes: list[str] = []  # what the labels' positions stand for; two classes may have no names
    former: list[str] = []  # the positions after those: classes of labels that were entered before, and that stay
    content: str | None = None  # a digest of the file
    by_position: bool = True  # whether the file gave any class by its position, and not by its name
    pattern: str | None  # data.gold's path or query, when the labels were found
    collected_on: dt.date  # the day whose run last read the file
    notes: list[str] = []  # for that run
    error: str | None = None  # why the file could not be read; any earlier labels stand

    @property
    def names(self) -> list[str]:
        """The class at each position."""
        return [*(self.classes or UNNAMED), *self.former]

    def places(self, classes: ClassMap) -> np.ndarray:
        return np.append(classes.places(self.classes), classes.find(self.former))


class LabelledRows(Ingested):
    """What is kept of a pruned day."""

    standing: Standing


ARRIVALS = Slot("labels", Arrival, "ingest", AREA)
LABELLED_ROWS = Slot("rows", LabelledRows, "ingest", AREA)


def arrivals(config: Config, until: dt.date = dt.date.max) -> dict[dt.date, Output[Arrival]]:
    """The entries that are whole, oldest first."""
    dates = [date for date in stored_days(config, AREA) if date <= until]
    entries = {date: ARRIVALS.find(config, date) for date in dates if not ARRIVALS.damaged(config, date)}
    return {date: entry for date, entry in entries.items() if entry}


def gold_origin(config: Config) -> str | None:
    gold = config.data.gold_table
    return redact(gold.origin) if gold else None


def labels_of(arrival: Output[Arrival], classes: ClassMap | None = None) -> pa.Table:
    """At the positions of `classes`, with -1 for a label of any other class; or else as they are stored."""
    labels = pq.ParquetFile(arrival.folder / LABELS_FILE).read()
    if classes is None:
        return labels
    return with_labels(labels, moved(labels["label"].to_numpy(), arrival.result.places(classes)))


def in_ledger_form(gold: pa.Table, purposes: np.ndarray | Purpose, file: str) -> pa.Table:
    """A table of `GOLD_SCHEMA`, with the ledger's further columns."""
    purpose = pa.array(np.broadcast_to(np.asarray(purposes, object), len(gold)), pa.string())
    return pa.table([*gold.columns, purpose, pa.repeat(file, len(gold))], schema=LEDGER_SCHEMA)


def adopt_days_gold(config: Config) -> None:
    """Enter the labels that release 0.1.0 stored with its days. Their source files are not needed."""
    for date in stored_days(config):
        ingested = INGEST.find(config, date)
        has_gold = ingested is not None and ingested.result.gold.total > 0
        is_entered = (day_folder(config, date, AREA) / f"{ARRIVALS.name}.json").exists()
        if ingested and has_gold and not is_entered and not INGEST.damaged(config, date):
            _adopt(config, Day(date, ingested.folder, ingested.result))


def days_gold(config: Config, day: Day) -> pa.Table:
    """The labels that release 0.1.0 stored with a day, as the ledger has them."""
    gold = config.data.gold_table
    return in_ledger_form(day.gold(), Purpose.SAMPLE, redact(gold.name_on(day.date)) if gold else "")


def _adopt(config: Config, day: Day) -> None:
    def write(folder: Path) -> Arrival:
        pq.write_table(days_gold(config, day), folder / LABELS_FILE)
        return Arrival(
            tally=day.summary.gold, classes=day.summary.classes, pattern=gold_origin(config), collected_on=day.date
        )

    ARRIVALS.produce(config, day.date, day.summary.content, write, quiet=True)


class Request(BaseModel):
    date: dt.date  # of the window that the rows came from
    purpose: str
    keys: list[int]


class Requests(Document):
    """What the queue has asked for. How a row was chosen limits what its label may be used for."""

    requests: list[Request] = []


def record_requests(config: Config, new: list[Request]) -> None:
    path = _requests_path(config)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        kept = [request for request in _requests(config) if request not in new]
        Requests(requests=kept + new).write(path)


def purposes_of(config: Config, keys: np.ndarray, arrived: dt.date) -> np.ndarray:
    """For each label that arrived on a date, what the queue last asked for it for, or else `Purpose.SAMPLE`."""
    purposes = np.full(len(keys), Purpose.SAMPLE.value, object)
    for request in _requests(config):
        if (arrived - request.date).days <= REQUEST_DAYS:
            purposes[np.isin(keys, np.array(request.keys, np.uint64))] = request.purpose
    return purposes


def _requests(config: Config) -> list[Request]:
    path = _requests_path(config)
    return Requests.read(path).requests if path.exists() else []


def _requests_path(config: Config) -> Path:
    return config.store_path / AREA / config.name / "requests.json"
