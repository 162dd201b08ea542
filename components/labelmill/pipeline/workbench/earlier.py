"""Adds the labelled rows of earlier stored days to a sheet. Labels often come days after their rows."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.pipeline.workbench.gold import Gold
from labelmill.pipeline.workbench.trying import columns_of, try_each
from labelmill.rules.applying import Loaded
from labelmill.rules.sheet import Sheet
from labelmill.store.calendar import StoredDay
from labelmill.store.day import Day
from labelmill.store.keys import keys_of
from labelmill.store.labels import NO_DATE
from labelmill.store.rows import Rows, identities
from labelmill_serving.columns import Kind

MAX_LABELS = 10_000  # the newest; each look applies every rule to their rows


def with_earlier_gold(
    config: Config, sheet: Sheet, gold: Gold, stored: list[StoredDay], rules: dict[str, Loaded], kinds: dict[str, Kind]
) -> Sheet:
    """`rules` are those that work on the sheet, and `kinds` the columns' kinds that are settled."""
    days = _usable_days(config, stored, sheet.date) if sheet.date else []
    labels = gold.labels[np.isin(gold.labels.date, np.array([day.date for day in days], NO_DATE.dtype))]
    if not len(labels):
        return sheet
    notes = []
    if len(labels) > MAX_LABELS:
        notes.append(f"Of the {len(labels):,} gold labels of earlier days, only the newest {MAX_LABELS:,} count.")
        labels = labels[np.arange(len(labels))[-MAX_LABELS:]]
    rows = labels.rows(days)
    stored_columns = {name for day, _ in rows.parts for name in day.summary.columns}
    table = rows.raw([name for name in sheet.table.column_names if name in stored_columns])
    is_kept = _is_last_copy(rows, table, sheet)
    if not is_kept.any():
        return sheet
    rows = rows.where(is_kept)
    table = table.filter(is_kept)

    ids = rows.ids().combine_chunks()
    applied, failed = try_each(rules, columns_of(config, table, ids, kinds, "the store"), config.data.classes)
    notes += [f"The gold of earlier days does not count for {name!r}, since {fault}" for name, fault in failed.items()]
    votes = rows.votes(sheet.sources)
    for name in rules:
        votes[:, sheet.sources.index(name)] = applied.get(name, -1)
    earlier = Sheet(
        ids=ids,
        table=table,
        kinds=sheet.kinds,
        classes=sheet.classes,
        sources=sheet.sources,
        votes=votes,
        gold=rows.gold,
        for_the_gate=np.isin(rows.keys, gold.gate_keys),
        purposes=labels.purpose[is_kept],
        dates=rows.dates(),
    )
    return replace(sheet, earlier=earlier, notes=sheet.notes + notes)


def _usable_days(config: Config, stored: list[StoredDay], date: dt.date) -> list[Day]:
    """The days before `date` whose rows can carry gold, without the stored votes that no longer count."""
    earlier = [each for each in stored if each.day.date < date and each.standing in ("passed", "votes_blocked")]
    accepted = earlier[-1].verdict.since if earlier and earlier[-1].verdict else {}
    since = {name.casefold(): day for name, day in (accepted | config.data.since).items() if day <= date}
    days = []
    for day, standing, *_ in earlier:
        outdated = [name for name in day.summary.sources if day.date < since.get(name.casefold(), day.date)]
        days.append(day.without(outdated if standing == "passed" else day.summary.sources))
    return days


def _is_last_copy(rows: Rows, table: pa.Table, sheet: Sheet) -> np.ndarray:
    """A row that was sent again unchanged counts once: as its latest labelled copy, which may be on the sheet."""
    own = np.flatnonzero(sheet.gold >= 0)
    seen = identities(rows.keys, table)
    if len(own):
        own_table = sheet.table.select(table.column_names).take(own)
        seen = np.concatenate([seen, identities(keys_of(sheet.ids.take(own)), own_table)])
    _, from_the_end = np.unique(seen[::-1], return_index=True)
    return np.isin(np.arange(len(rows)), len(seen) - 1 - from_the_end)
