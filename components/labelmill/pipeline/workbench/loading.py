"""Puts a day's rows, the votes of the rules as they are now, and the gold on one sheet."""

import datetime as dt
from dataclasses import replace

import numpy as np

from labelmill.config import Config
from labelmill.pipeline.workbench.gold import Gold
from labelmill.pipeline.workbench.latest import latest_day
from labelmill.pipeline.workbench.reading import read_day
from labelmill.rules.applying import apply_rules
from labelmill.rules.sheet import Definition, Sheet
from labelmill.steps.ingest.faults import Faults
from labelmill.store.calendar import calendar
from labelmill.store.fingerprints import digest
from labelmill_serving.columns import infer_kind
from labelmill_serving.columns.kinds import FALLBACK


def load_sheet(config: Config, date: dt.date | None = None) -> Sheet:
    """A day's rows, with the votes of its files and of the config's rules as they are now. The latest by default.

    A faulty rule is not raised: it is left out, and named in the sheet's `faults`. Nothing is written.
    """
    faults = Faults()
    date = date or latest_day(config, faults.notes)
    stored = calendar(config)
    settled = [each.verdict.kinds for each in stored if each.standing == "passed" and each.verdict]
    kinds = (settled[-1] if settled else {}) | config.columns.kinds()
    rows = read_day(config, date, stored, kinds, faults)
    kinds = {name: kinds.get(name) or infer_kind(rows.table[name]) or FALLBACK for name in rows.table.column_names}
    gold = Gold.load(config, date, rows.keys, stored, faults.notes)
    sheet = _sheet(config, rows, kinds, gold)
    return replace(sheet, notes=list(dict.fromkeys(faults.notes)))


def _sheet(config, rows, kinds, gold) -> Sheet:
    votes = dict(rows.votes)
    definitions = {}
    for rule in config.rules:
        got = apply_rules(
            [rule],
            rows.table,
            ids=rows.ids,
            classes=config.data.classes,
            kinds=kinds,
            folder=config.folder,
            where=rows.origin,
        )
        votes |= got
        definitions |= {name: Definition(rule, digest(rule), [rule.column] if rule.column else []) for name in got}
    labels, purposes = gold.of_rows(rows.date, rows.keys)
    return Sheet(
        ids=rows.ids,
        table=rows.table,
        kinds=kinds,
        classes=config.data.classes,
        sources=list(votes),
        votes=np.column_stack([np.empty((len(labels), 0), np.int8), *votes.values()]),
        gold=labels,
        for_the_gate=np.isin(rows.keys, gold.gate_keys),
        purposes=purposes,
        definitions=definitions,
        date=rows.date if config.data.has_days else None,
        origin=rows.origin,
        content=rows.content,
        awaited=rows.awaited,
    )
