"""Every day that the store has rows of, and what those rows are good for."""

import datetime as dt
from typing import NamedTuple

from labelmill.config import Config
from labelmill.store.classes import ClassMap
from labelmill.store.day import INGEST, Day
from labelmill.store.exclusions import excluded_days
from labelmill.store.ledger import AREA, LABELLED_ROWS, Standing
from labelmill.store.slots import stored_days
from labelmill.store.verdict import COLLAPSED, INVERTED, VALIDATE, Finding, Verdict


class StoredDay(NamedTuple):
    day: Day
    standing: Standing
    ingest: str | None = None  # its fingerprint; a pruned day has none, and only its labelled rows
    verdict: Verdict | None = None  # on the day as it is now ingested


def standing_of(blocking: list[Finding]) -> Standing:
    if not blocking:
        return "passed"
    return "votes_blocked" if all(finding.code in (INVERTED, COLLAPSED) for finding in blocking) else "blocked"


def calendar(config: Config, before: dt.date = dt.date.max) -> list[StoredDay]:
    """Oldest first. A day that awaits validation counts as blocked. Votes are at the config's classes' positions."""
    classes = ClassMap.of(config)
    days = {}
    for date in stored_days(config, AREA):
        kept = LABELLED_ROWS.find(config, date)
        if date < before and kept and not LABELLED_ROWS.damaged(config, date):
            days[date] = StoredDay(Day(date, kept.folder, kept.result).under(classes), kept.result.standing)
    for date in stored_days(config):
        if date < before and (stored := stored_day(config, date)):
            days[date] = stored
    for date in excluded_days(config) & set(days):
        days[date] = days[date]._replace(standing="excluded")
    return [days[date] for date in sorted(days)]


def stored_day(config: Config, date: dt.date) -> StoredDay | None:
    ingested = INGEST.find(config, date)
    if ingested is None:
        return None
    day = Day(date, ingested.folder, ingested.result).under(ClassMap.of(config))
    validated = VALIDATE.find(config, date)
    if validated is None or validated.result.window[date] != ingested.fingerprint:
        return StoredDay(day, "blocked", ingested.fingerprint)
    return StoredDay(day, standing_of(validated.result.blocking), ingested.fingerprint, validated.result)
