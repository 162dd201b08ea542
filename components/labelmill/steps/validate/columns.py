"""Checks a day's columns against the kinds that earlier days had."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from labelmill.store.day import Day
from labelmill.store.feature_file import StoredColumn
from labelmill.store.heads import head_of
from labelmill.store.verdict import Finding, Verdict, block, warn
from labelmill_serving.columns import (
    KINDS,
    ColumnKind,
    Kind,
    as_categories,
    as_numbers,
    as_strings,
    infer_kind,
    lookalike,
)
from labelmill_serving.columns.printing import Values


class CheckedColumns(NamedTuple):
    """The kinds and the vectors' widths that hold if the day passes or is accepted, and what was found."""

    kinds: dict[str, Kind]
    widths: dict[str, int]
    findings: list[Finding]


def check_columns(
    day: Day, reference: Day | None, earlier: Verdict | None, declared: dict[str, Kind], not_features: set[str]
) -> CheckedColumns:
    """`earlier` is the verdict of the latest day that passed."""
    kept = {name: kind for name, kind in (earlier.kinds if earlier else {}).items() if name not in not_features}
    kept_widths = earlier.widths if earlier else {}
    findings = _missing_columns(day, kept)
    kinds: dict[str, Kind] = {}
    widths: dict[str, int] = {}
    became_numbers: dict[str, float] = {}
    for name, column in day.columns([name for name in day.summary.columns if name not in not_features]):
        values = head_of(column)
        seen = infer_kind(values)
        kind = declared.get(name) or kept.get(name) or seen
        if seen is None and not (name in declared and _has_values(KINDS[declared[name]], column)):
            findings.append(_empty(name, kind, column))
        if kind is None:
            continue
        if kept and name not in kept:
            message = f"Column {name!r} is new ({kind}). A model that needs it waits for `deploy`."
            findings.append(warn("new_column", name, message))
        if name not in declared or kept.get(name) != kind:  # a declaration is questioned once
            findings += _doubts(name, kind, values)

        width = kept_widths.get(name) or KINDS[kind].width_of(values)
        if fault := _unreadable(name, KINDS[kind].variant(width=width), column):
            findings.append(fault)
            kind = kind if name in declared else seen or kind
            width = KINDS[kind].width_of(values)
        elif seen and KINDS[seen].holds_numbers and KINDS[kind].dtype is object and name not in declared:
            numbers, _ = as_numbers(values)
            became_numbers[name] = numbers[~np.isnan(numbers)][0]
        kinds[name] = kind
        if width and KINDS[kind].variant(width=width).shape:
            widths[name] = width

    if reference and became_numbers:
        for name, column in reference.columns(list(became_numbers)):
            if _holds_only_words(column):
                message = (
                    f"Column {name!r} is {kinds[name]} and held no numbers on {reference.date}, but now holds "
                    f"numbers, such as {became_numbers[name]:g}; the limit is 98% of its values."
                )
                findings.append(block("wrong_type", name, message))
                kinds[name] = "numeric"
    return CheckedColumns(kinds, widths, findings)


def _missing_columns(day: Day, kept: dict[str, Kind]) -> list[Finding]:
    present = set(day.summary.columns)
    fault = f"it is in 0 of {day.summary.rows} rows, and is required."
    return [
        block("missing_column", name, f"Column {name!r} is missing: {fault}") for name in kept if name not in present
    ]


def _has_values(declared_kind: ColumnKind, column: StoredColumn) -> bool:
    """In a declared category, None and NA are values."""
    return any(declared_kind.variant(declared=True).clean(part).null_count < len(part) for part in column)


def _empty(name: str, kind: Kind | None, column: StoredColumn) -> Finding:
    fate = "it is read as missing" if kind else "it is left out until it has some"
    message = f"Column {name!r} has no values; {fate}."
    spellings = {text for part in column for text in as_strings(part).unique().to_pylist()}
    if kind is None and len(spellings) > 1:
        message += f" {max(spellings)!r} spells a missing value. If it is a category, list it in columns.categorical."
    return warn("empty_column", name, message)


def _doubts(name: str, kind: Kind, values: Values) -> list[Finding]:
    if unclear := KINDS[kind].doubt(values):
        return [warn("unclear_values", name, f"Column {name!r}: {unclear}")]
    message = lookalike(name, values, kind)
    return [warn("doubtful_kind", name, message)] if message else []


def _unreadable(name: str, kind: ColumnKind, column: StoredColumn) -> Finding | None:
    rows = 0
    count = 0
    example = ""
    for part in column:
        junk = kind.unreadable(part)
        if len(junk) and not count:
            example = kind.describe(part, int(junk[0]))
        rows += len(part)
        count += len(junk)
    if not count:
        return None
    return block(
        "wrong_type",
        name,
        f"Column {name!r} is {kind.name}, but {count} of {rows} values are not {kind.plural}, such as "
        f"{example}; the limit is 0. {kind.advice}",
    )


def _holds_only_words(column: StoredColumn) -> bool:
    has_words = False
    for categories in map(as_categories, column):
        if not np.isnan(as_numbers(categories)[0]).all():
            return False
        has_words |= bool(pc.any(pc.not_equal(categories, "")).as_py())
    return has_words
