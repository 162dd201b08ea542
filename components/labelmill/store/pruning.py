"""Keeps the store from growing without end. No label is lost to it, and no labelled row."""

import datetime as dt
import functools
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.config import Config
from labelmill.store.calendar import StoredDay, calendar
from labelmill.store.day import IGNORED_FILE, INGEST, Day, Tally
from labelmill.store.encoded import ENCODE, ENCODER
from labelmill.store.evaluation import EVALUATE
from labelmill.store.fingerprints import digest
from labelmill.store.keys import positions
from labelmill.store.labels import Labels
from labelmill.store.ledger import AREA, ARRIVALS, LABELLED_ROWS, LabelledRows, adopt_days_gold, arrivals, labels_of
from labelmill.store.rule_votes import Cast, RuleVotes, read_votes
from labelmill.store.slots import Slot, day_folder, stored_days
from labelmill.store.snapshots import prune_snapshots
from labelmill.store.trained import DISTILL, EXPORT, FAILED, TRAIN
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import LATE_GOLD_DAYS

KEPT_RUNS = 30
KEPT_ENCODED_WINDOWS = 3
KEPT_CANDIDATES = 30
KEPT_DEPLOYMENTS = 50
MODEL_SLOTS: list[Slot[Any]] = [ENCODER, ENCODE, *TRAIN.values(), *FAILED.values(), DISTILL, EXPORT, EVALUATE]


def retention_days(config: Config) -> int:
    """How far back these settings need the days' rows: for the windows of the kept runs, and for late gold."""
    return config.data.window_days + KEPT_RUNS + (LATE_GOLD_DAYS if config.data.gold else 0)


def prune(config: Config, date: dt.date) -> None:
    """Drop older days' models, and the days that none of the last `KEPT_RUNS` days' settings can reach."""
    earlier = [day for day in stored_days(config) if day <= date]
    reach = max(retention_days(config), *(_retention_on(config, day) for day in earlier[-KEPT_RUNS:]), 0)
    expired = [day for day in earlier[:-KEPT_RUNS] if (date - day).days > reach]
    if expired:
        _keep_labelled_rows(config, expired)
    for day in earlier[:-KEPT_RUNS]:
        if day in expired:
            shutil.rmtree(day_folder(config, day), ignore_errors=True)
        else:
            for slot in MODEL_SLOTS:
                slot.discard(config, day)
    # An encoded window holds every training row. A day that has not been evaluated may still be training on its own.
    evaluated = [day for day in earlier if EVALUATE.find(config, day)]
    for day in evaluated[:-KEPT_ENCODED_WINDOWS]:
        ENCODE.discard(config, day)
    config.repository.prune(KEPT_CANDIDATES, KEPT_DEPLOYMENTS)
    prune_snapshots(config)
    if config.rules:
        _prune_rule_votes(config)


def _prune_rule_votes(config: Config) -> None:
    """Each edit of the rules leaves a set of votes on every day in use."""
    verdicts = [VALIDATE.find(config, day) for day in stored_days(config)]
    in_use = {digest(verdict.result.rules): verdict.result.rules for verdict in verdicts if verdict}
    for day in {*stored_days(config), *stored_days(config, AREA)}:
        if sets := RuleVotes.on(config, day):
            sets.prune(in_use.values())


def _retention_on(config: Config, date: dt.date) -> int:
    """What the settings of a day's run needed. For release 0.1.0's runs, their windows show it."""
    validated = VALIDATE.find(config, date)
    if validated is None:
        return 0
    verdict = validated.result
    return verdict.retention_days or (date - min(verdict.window | verdict.older)).days + 1 + KEPT_RUNS


def _keep_labelled_rows(config: Config, expired: list[dt.date]) -> None:
    adopt_days_gold(config)
    entries = arrivals(config)
    last_seen = {entry.fingerprint: date for date, entry in entries.items()}
    for date in expired:  # a gold file with no date in its path is entered anew every day
        if date in entries and last_seen[entries[date].fingerprint] > date:
            ARRIVALS.discard(config, date)
            del entries[date]
    days = [stored for stored in calendar(config) if not INGEST.damaged(config, stored.day.date)]
    labels = Labels.of({date: labels_of(entry) for date, entry in entries.items()})
    labels = labels.matched([stored.day for stored in days])
    for stored in days:
        keys = np.unique(labels.key[labels.date == np.datetime64(stored.day.date)])
        if stored.day.date in expired and stored.ingest and len(keys):
            _keep_rows(config, stored, keys)


def _keep_rows(config: Config, stored: StoredDay, keys: np.ndarray) -> None:
    # As the day was stored, so that a class that is not declared now keeps its votes.
    day = Day(stored.day.date, stored.day.folder, stored.day.stored or stored.day.summary)

    rows = positions(keys, day.keys)

    def write(folder: Path) -> LabelledRows:
        sources = list(day.summary.sources)
        votes = day.votes(sources, rows)
        pq.write_table(pa.table({"id": day.ids(rows), "key": keys}), folder / "rows.parquet")
        pq.write_table(day.features(day.summary.columns, rows), folder / "features.parquet")
        pq.write_table(pa.table(dict(zip(sources, votes.T, strict=True))), folder / "votes.parquet")
        if day.summary.ignored:
            ignored = {name: day.column(name, rows) for name in day.summary.ignored}
            pq.write_table(pa.table(ignored), folder / IGNORED_FILE)
        return LabelledRows(
            content=day.summary.content,
            rows=len(rows),
            voted_rows=int((votes >= 0).any(axis=1).sum()),
            columns=day.summary.columns,
            ignored=day.summary.ignored,
            sources={name: Tally.of(cast) for name, cast in zip(sources, votes.T, strict=True)},
            gold=Tally(),
            classes=day.summary.classes,
            standing=stored.standing,
        )

    key = digest(stored.ingest, stored.standing, keys.tolist())
    LABELLED_ROWS.produce(config, day.date, key, write, quiet=True)
    kept = RuleVotes(config, day.date, AREA, key)
    for output in reversed(list(RuleVotes(config, day.date, INGEST.area, str(stored.ingest)).newest_first())):
        applied = output.result
        votes = {name: cast[rows] for name, cast in read_votes(output, list(applied.sources)).items()}
        kept.produce(applied.rules, applied.classes, functools.partial(Cast, votes, applied.lacking))
