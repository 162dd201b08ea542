"""Puts a day's rows, the votes of the rules as they are now, and the gold on one sheet."""

import datetime as dt

import numpy as np

from labelmill.config import Config
from labelmill.pipeline.workbench.earlier import with_earlier_gold
from labelmill.pipeline.workbench.gold import Gold
from labelmill.pipeline.workbench.latest import latest_day
from labelmill.pipeline.workbench.reading import read_day
from labelmill.pipeline.workbench.trying import columns_of, definition_of, load_each, try_each
from labelmill.rules.sheet import Sheet
from labelmill.steps.ingest.faults import Faults
from labelmill.store.calendar import calendar
from labelmill_serving import InputError
from labelmill_serving.columns import infer_kind
from labelmill_serving.columns.kinds import FALLBACK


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

    columns = columns_of(config, rows.table, rows.ids, known, rows.origin)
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
    return with_earlier_gold(config, sheet, gold, stored, {name: rules[name] for name in applied}, known)
