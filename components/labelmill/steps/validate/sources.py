"""Checks which sources voted on a day, and how often, against earlier days and the config."""

import difflib

from labelmill.config.data import Data
from labelmill.metrics.shares import Share, doubled_or_halved
from labelmill.steps.validate.classes import MIN_VOTES, check_classes_voted
from labelmill.store.day import Day
from labelmill.store.verdict import COLLAPSED, Finding, block, warn

COVERAGE_FLOOR = 0.2  # of the usual share of rows with a vote
HOW_TO_RETIRE = "If it is gone for good, list it in data.retired; if it comes and goes, in data.intermittent."


def check_sources(day: Day, usual: list[Day], window: list[Day], data: Data) -> list[Finding]:
    """`usual` are the days to compare with, and `window` the earlier days that will be trained on."""
    findings = check_classes_voted(day, usual)
    for name in day.summary.sources:
        before = [other for other in usual if name in other.summary.sources]
        if usual and not before and not data.is_intermittent(name) and name not in data.since:
            findings.append(warn("new_source", name, f"Source {name!r} is new."))
        if not data.is_intermittent(name):
            findings += _check_coverage(name, day, before)
    return findings + _check_absent(day, usual, window, data) + _check_collapse(day, usual, data)


def check_names(known: list[str], data: Data) -> list[Finding]:
    """A misspelt name in the config would otherwise change nothing, in silence."""
    folded = {name.casefold() for name in known}
    findings = []
    for key in ("sources", "retired", "since", "intermittent"):
        for name in getattr(data, key):
            if name.casefold() not in folded:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                message = f"data.{key} names {name!r}, and no stored day has that source.{hint}"
                findings.append(warn("unknown_source", name, message))
    return findings


def _check_coverage(name: str, day: Day, before: list[Day]) -> list[Finding]:
    today = day.coverage(name)
    if not today.hits:
        return [warn("silent_source", name, f"Source {name!r} cast no votes on {today.rows} rows.")]
    usual = _coverage(name, before)
    if not doubled_or_halved(today, usual):
        return []
    message = (
        f"The coverage of source {name!r} has {'doubled' if today.value > usual.value else 'halved'}, or more: "
        f"{today.value:.1%} of the day's rows, against {usual.value:.1%} on earlier days. If it was edited, give the "
        "date in data.since; if it comes and goes, list it in data.intermittent."
    )
    return [warn("coverage_changed", name, message)]


def _check_absent(day: Day, usual: list[Day], window: list[Day], data: Data) -> list[Finding]:
    """A source that used to vote often is named for as long as its earlier votes are trained on."""
    last_seen = {name: other for other in window + usual[-1:] for name in other.summary.sources}
    findings = []
    for name, last in sorted(last_seen.items()):
        if name in day.summary.sources or data.is_intermittent(name):
            continue
        just_left = bool(usual) and last.date == usual[-1].date
        if just_left or last.coverage(name).value * day.summary.rows >= MIN_VOTES:
            effect = " Its earlier votes still count." if any(other.coverage(name).hits for other in window) else ""
            message = f"Source {name!r} was there on {last.date}, and is absent.{effect} {HOW_TO_RETIRE}"
            findings.append(warn("retired_source", name, message))
    return findings


def _check_collapse(day: Day, usual: list[Day], data: Data) -> list[Finding]:
    steady = []
    for other in usual:
        steady.append(other.without([name for name in other.summary.sources if data.is_intermittent(name)]))
    before = Share(sum(other.summary.voted_rows for other in steady), sum(other.summary.rows for other in steady))
    today = Share(day.summary.voted_rows, day.summary.rows)
    if before.value * today.rows < MIN_VOTES or today.value >= COVERAGE_FLOOR * before.value:
        return []
    message = (
        f"The votes collapsed: {today.value:.1%} of rows have one, against {before.value:.1%} on earlier days; "
        f"the limit is {COVERAGE_FLOOR * before.value:.1%}. If a source was removed, list it in data.retired."
    )
    return [block(COLLAPSED, None, message)]


def _coverage(name: str, days: list[Day]) -> Share:
    return Share(sum(day.coverage(name).hits for day in days), sum(day.summary.rows for day in days))
