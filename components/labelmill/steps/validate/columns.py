"""Checks a day's columns against the kinds that earlier days had."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.config.schema import Columns
from labelmill.store.day import Day
from labelmill.store.verdict import Finding, block, warn
from labelmill_serving.columns import KINDS, ColumnKind, Kind, as_categories, as_numbers, infer_kind


def check_columns(
    day: Day, reference: Day | None, kept: dict[str, Kind], columns: Columns, not_features: set[str]
) -> tuple[dict[str, Kind], list[Finding]]:
    """The kinds that hold if the day passes or is accepted, and what was found."""
    findings = [
        block(
            "missing_column",
            name,
            f"Column {name!r} is missing: it is in 0 of {day.summary.rows} rows, and is required.",
        )
        for name in kept
        if name not in day.summary.columns
    ]
    declared = columns.kinds()
    kinds: dict[str, Kind] = {}
    for name in day.summary.columns:
        if name in not_features:
            continue
        values = day.features([name])[name]
        seen = infer_kind(values)
        kind = declared.get(name) or kept.get(name) or seen
        if seen is None:
            fate = "it is read as missing" if kind else "it is left out until it has some"
            findings.append(warn("empty_column", name, f"Column {name!r} has no values; {fate}."))
        if kind is None:
            continue
        if kept and name not in kept:
            message = f"Column {name!r} is new ({kind}). A model that needs it waits for `deploy`."
            findings.append(warn("new_column", name, message))
        if unclear := KINDS[kind].doubt(values):
            findings.append(warn("unclear_values", name, f"Column {name!r}: {unclear}"))
        fault = _unreadable(name, KINDS[kind], values)
        became_numbers = seen and KINDS[seen].holds_numbers and not KINDS[kind].holds_numbers
        if not fault and became_numbers and name not in declared and reference:
            fault = _numbers_for_words(name, kind, values, reference)
        if fault:
            findings.append(fault)
        kinds[name] = seen if fault and seen and name not in declared else kind
    return kinds, findings


def _unreadable(name: str, kind: ColumnKind, values: pa.ChunkedArray) -> Finding | None:
    junk = kind.unreadable(values)
    if not len(junk):
        return None
    return block(
        "wrong_type",
        name,
        f"Column {name!r} is {kind.name}, but {len(junk)} of {len(values)} values are not {kind.plural}, such as "
        f"{str(values[junk[0]].as_py())[:60]!r}; the limit is 0.",
    )


def _numbers_for_words(name: str, kind: Kind, values: pa.ChunkedArray, reference: Day) -> Finding | None:
    before = as_categories(reference.features([name])[name])
    if not np.isnan(as_numbers(before)[0]).all() or pc.all(pc.equal(before, "")).as_py():
        return None  # it held numbers then as well, or nothing at all
    numbers = as_numbers(values)[0]
    return block(
        "wrong_type",
        name,
        f"Column {name!r} is {kind} and held no numbers on {reference.date}, but now holds numbers, such as "
        f"{numbers[~np.isnan(numbers)][0]:g}; the limit is 98% of its values.",
    )
