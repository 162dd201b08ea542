"""Finds the latest day that has rows, in the user's tables or in the store."""

import contextlib
import datetime as dt
import re

from labelmill import tables
from labelmill.config import Config
from labelmill.config.inputs import Table, VoteTable
from labelmill.steps.ingest.features import feature_inputs
from labelmill.steps.ingest.inputs import Input
from labelmill.steps.ingest.votes import vote_inputs
from labelmill.store.day import INGEST
from labelmill.store.exclusions import excluded_days
from labelmill.store.slots import stored_days
from labelmill_serving import InputError

PLACEHOLDER = re.compile(r"\{date(?::([^}]+))?\}")
ISO = "%Y-%m-%d"
DIRECTIVE = re.compile(r"%-?(\w)")
DIGITS = {"Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d?", "d": r"\d\d?", "j": r"\d{1,3}"}
TRIED_DAYS = 7  # where the days cannot be listed, each one costs a query or a request


def latest_day(config: Config, notes: list[str]) -> dt.date:
    """The latest day whose tables have all arrived, or that is stored; failing that, the latest with features."""
    today = dt.date.today()
    data = config.data
    required = [*data.feature_tables, *(table for table in data.vote_tables if not table.optional)]
    dated = [table for table in required if table.is_dated or table.date]
    excluded = excluded_days(config)
    stored = {day for day in stored_days(config) if INGEST.find(config, day)} - excluded
    if not dated and not data.date:
        is_gone = stored and any(source.awaited() for source in feature_inputs(config, today, {}))
        return max(stored) if is_gone else today
    table = required[0] if data.has_days else dated[0]
    days = sorted({*_days_on_offer(config, table, today), *stored} - excluded, reverse=True)
    partial = []
    for day in [*days[:TRIED_DAYS], *sorted(stored, reverse=True)]:
        if day not in stored and any(source.awaited() for source in feature_inputs(config, day, {})):
            continue
        if day not in stored and awaited_votes(vote_inputs(config, day)):
            partial.append(day)
            continue
        if partial:
            notes.append(f"{partial[0]} has rows too, but its votes have not arrived.")
        return day
    if partial or not data.has_days:
        return partial[0] if partial else today
    raise InputError(
        f"found no day with rows in {tables.redact(table.origin)}, from {config.folder}. "
        "Check data.features in the config, or name a day with --date."
    )


def awaited_votes(inputs: list[Input]) -> list[str]:
    required = [source for source in inputs if isinstance(source.table, VoteTable) and not source.table.optional]
    return [name for source in required if (name := source.awaited())]


def _days_on_offer(config: Config, table: Table, today: dt.date) -> list[dt.date]:
    """The days up to `today` that a table may have rows for, latest first."""
    days: set[dt.date] = set()
    if table.is_dated:
        if table.sql or table.origin.startswith(("http://", "https://")):
            return [today - dt.timedelta(back) for back in range(TRIED_DAYS)]
        # With "?*", two directives side by side do not make "**", which means any depth.
        wildcards = PLACEHOLDER.sub(lambda found: DIRECTIVE.sub("?*", found[1] or ISO), table.origin)
        files = tables.locate(wildcards, config.folder)
        days = days_in_paths(table.origin, files)
    else:
        source = Input(config=config, table=table, date=today, keys=[table.id or config.data.id])
        if (table.sql or source.files) and source.date_column:
            days = set(source.days.drop_null().unique().to_pylist())
    return sorted((day for day in days if day <= today), reverse=True)


def days_in_paths(pattern: str, files: list[str]) -> set[dt.date]:
    """The days that the files' paths spell, where the pattern has `{date}`.

    >>> days_in_paths("in/{date:%Y/%m}/rows_{date:%d}*.csv", ["/p/in/2026/01/rows_31a.csv", "/p/in/old/01/rows_1.csv"])
    {datetime.date(2026, 1, 31)}
    """
    expression, directives = _as_expression(pattern)
    days = set()
    for found in filter(None, map(expression.search, files)):
        values = dict(zip(directives, found.groups(), strict=True))
        with contextlib.suppress(ValueError):  # not a date, so not one of the day's files
            days.add(dt.datetime.strptime(" ".join(values.values()), " ".join(f"%{key}" for key in values)).date())
    return days


def _as_expression(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """An expression for the path's steps that hold the date, and the strftime directive of each of its groups."""
    placeholders = list(PLACEHOLDER.finditer(pattern))
    start = pattern.rfind("/", 0, placeholders[0].start()) + 1
    end = placeholders[-1].end()
    expression = ""
    directives = []
    for place, part in enumerate(PLACEHOLDER.split(pattern[start:end])):
        if place % 2 == 0:
            expression += ".*?".join(map(re.escape, re.split(r"[*?]+|\[[^]]*\]", part)))
            continue
        for inner, piece in enumerate(DIRECTIVE.split((part or ISO).replace("%F", ISO))):
            if inner % 2 == 0:
                expression += re.escape(piece)
            else:
                expression += f"({DIGITS.get(piece, '[^/_. -]+')})"
                directives.append(piece)
    # The last match counts, since the project's own folder may be named after a day too.
    return re.compile(rf".*(?:^|/){expression}"), directives
