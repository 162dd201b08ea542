"""Puts a day's rows, the votes of the rules as they are now, and the gold on one sheet."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.pipeline.workbench.gold import Gold
from labelmill.pipeline.workbench.latest import latest_day
from labelmill.pipeline.workbench.reading import read_day
from labelmill.pipeline.workbench.trying import definition_of, load_each, try_each
from labelmill.rules.applying import Loaded
from labelmill.rules.columns import Columns
from labelmill.rules.sheet import Sheet
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.validate.scope import Scope
from labelmill.store.calendar import StoredDay, calendar
from labelmill.store.rows import identities
from labelmill_serving import InputError
from labelmill_serving.columns import Kind, infer_kind
from labelmill_serving.columns.kinds import FALLBACK

EARLIER_LABELS = 5000  # the newest; each look applies every rule to their rows


def load_sheet(config: Config, date: dt.date | None = None) -> Sheet:
    """A day's rows, with the votes of its files and of the config's rules as they are now. The latest by default.

    A faulty rule is not raised: it is left out, and named in the sheet's `faults`. Nothing is written.
    """
    let_pass = Faults()
    date = date or latest_day(config, let_pass.notes)
    stored = calendar(config)
    settled = [each.verdict.kinds for each in stored if each.standing == "passed" and each.verdict]
    known = (settled[-1] if settled else {}) | config.columns.kinds()
    rules, faults = load_each(config)
    rows = read_day(config, date, stored, known, let_pass)
    from_files = {name: cast for name, cast in rows.votes.items() if config.data.is_in_use(name)}
    if shared := [name for name in rules if name.casefold() in map(str.casefold, from_files)]:
        raise InputError(f"the rule {shared[0]!r} has the name of a source in data.votes. Rename one of them.")

    columns = _columns(config, rows.table, rows.ids, known, rows.origin)
    applied, failed = try_each(rules, columns, config.data.classes)
    votes = from_files | applied
    gold = Gold.load(config, date, rows.keys, stored, let_pass.notes)
    labels, purposes = gold.of_rows(date, rows.keys)
    sheet = Sheet(
        ids=rows.ids,
        table=rows.table,
        kinds={name: known.get(name) or infer_kind(rows.table[name]) or FALLBACK for name in columns.names},
        classes=config.data.classes,
        sources=list(votes),
        votes=np.array(list(votes.values()), np.int8).reshape(len(votes), len(labels)).T,
        gold=labels,
        for_the_gate=np.isin(rows.keys, gold.gate_keys),
        purposes=purposes,
        definitions={name: definition_of(rules[name], columns, config.data.classes) for name in applied},
        date=date if config.data.has_days else None,
        origin=rows.origin,
        content=rows.content,
        faults=[*faults, *failed.values()],
        awaited=rows.awaited,
        notes=list(dict.fromkeys(let_pass.notes)),
    )
    days = [each for each in stored if each.day.date < date and each.standing in ("passed", "votes_blocked")]
    if not days or not config.data.has_days:
        return sheet
    return _with_earlier_gold(config, sheet, rows.keys, gold, days, {name: rules[name] for name in applied}, known)


def _columns(config: Config, table: pa.Table, ids: pa.Array, kinds: dict[str, Kind], where: str) -> Columns:
    declared = config.columns.kinds()
    return Columns(table.column_names, table.column, ids=ids, kinds=kinds, declared=declared, where=where)


def _with_earlier_gold(
    config: Config,
    sheet: Sheet,
    keys: np.ndarray,
    gold: Gold,
    days: list[StoredDay],
    rules: dict[str, Loaded],
    kinds: dict[str, Kind],
) -> Sheet:
    """Labels often come days after their rows, so the day that is looked at may have none of its own."""
    labels = gold.labels[np.isin(gold.labels.date, np.array([each.day.date for each in days], "datetime64[D]"))]
    notes = []
    if len(labels) > EARLIER_LABELS:
        notes.append(f"Of the {len(labels)} gold labels of earlier days, only the newest {EARLIER_LABELS} are used.")
        labels = labels[np.arange(len(labels))[-EARLIER_LABELS:]]
    if not len(labels):
        return sheet
    scope = Scope.of(config, [*days, days[-1]._replace(day=replace(days[-1].day, date=sheet.date))], accepted=[])
    labelled = set(labels.date.tolist())
    rows = labels.rows([scope.counted(each) for each in days if each.day.date in labelled])
    names = [name for name in sheet.table.column_names if any(name in day.summary.columns for day, _ in rows.parts)]
    table = rows.raw(names)

    # A row that was sent again unchanged counts once.
    own = np.flatnonzero(sheet.gold >= 0)
    seen = np.concatenate([identities(rows.keys, table), identities(keys[own], sheet.table.select(names).take(own))])
    _, last = np.unique(seen[::-1], return_index=True)
    is_kept = np.isin(np.arange(len(labels)), len(seen) - 1 - last)
    if not is_kept.any():
        return sheet
    rows = rows.where(is_kept)
    table = table.filter(is_kept)

    ids = rows.ids().combine_chunks()
    applied, failed = try_each(rules, _columns(config, table, ids, kinds, "the stored days"), config.data.classes)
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
