"""Every day that the store has rows of, and what those rows are good for."""

import datetime as dt
import itertools
from typing import NamedTuple

from labelmill.config import Config
from labelmill.store.classes import ClassMap
from labelmill.store.day import INGEST, Day
from labelmill.store.exclusions import excluded_days
from labelmill.store.ledger import AREA, LABELLED_ROWS, Standing
from labelmill.store.slots import stored_days
from labelmill.store.verdict import COLLAPSED, INVERTED, VALIDATE, Finding, Verdict
from labelmill_serving.columns import Kind

RECENT_DAYS = 7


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
    """Oldest first. A day that awaits validation counts as blocked. Votes are at the config's classes' positions.

    The days have the votes of their files alone. `rule_votes` has those of the config's rules.
    """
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


def recent_days(config: Config, before: dt.date) -> list[StoredDay]:
    dates = [other for other in stored_days(config) if other < before][-RECENT_DAYS:]
    return [stored for other in dates if (stored := stored_day(config, other))]


def kept_kinds(config: Config, date: dt.date) -> dict[str, Kind]:
    """The kinds to read the day's values by: the latest day's before it, or for a first day, the next one's."""
    later = (stored_day(config, other) for other in stored_days(config) if other > date)
    for stored in itertools.chain(reversed(recent_days(config, date)), later):
        if stored and stored.standing == "passed" and stored.verdict:
            return stored.verdict.kinds
    return {}


def is_past(config: Config, date: dt.date) -> bool:
    """Whether a later day has been ingested."""
    return any(INGEST.find(config, other) for other in stored_days(config) if other > date)
