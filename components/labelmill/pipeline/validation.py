"""What surrounds the validate step: earlier days are repaired before it, and a block is recorded after it."""

import datetime as dt
import logging
import math

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.rules.rule_set import RuleSet
from labelmill.steps.ingest.step import could_add_ignored_columns, ingest
from labelmill.steps.validate import step
from labelmill.store.calendar import calendar, stored_day
from labelmill.store.day import INGEST
from labelmill.store.exclusions import excluded_days, refuse_excluded, set_excluded
from labelmill.store.ledger import AREA
from labelmill.store.slots import Output, day_folder, stored_days
from labelmill.store.verdict import VALIDATE, Verdict
from labelmill_serving import InputError
from labelmill_serving.repository.history import Event

log = logging.getLogger(__name__)


def validate(config: Config, date: dt.date | str, quiet: bool = False) -> Output[Verdict]:
    """Check an ingested day. A verdict that blocks is returned like any other, and entered in the history."""
    date = parse_date(date)
    refuse_excluded(config, date)
    INGEST.require(config, date)
    _repair_earlier_days(config, date)
    return _validate_alone(config, date, quiet)


def accept(config: Config, date: dt.date | str) -> Output[Verdict]:
    """Take a blocked day as the new normal: it joins later windows, and later days are compared with it."""
    step.record_acceptance(config, parse_date(date))
    return validate(config, date)


def exclude(config: Config, date: dt.date | str, undo: bool = False) -> list[dt.date]:
    """Take a day out of every window, or with `undo` bring it back. Returns the later days that now pass."""
    date = parse_date(date)
    if undo and date not in excluded_days(config):
        raise InputError(f"{date} is not excluded, so there is nothing to undo.")
    if not undo and date not in [stored.day.date for stored in calendar(config)]:
        raise InputError(f"the store has no day {date}. Check the date with `labelmill status`.")
    set_excluded(config, date, not undo)
    passing = []
    for stored in calendar(config):
        later = stored.day.date
        was_blocked = stored.standing in ("blocked", "votes_blocked")
        if later > date and stored.ingest and was_blocked and not validate(config, later, quiet=True).result.blocking:
            passing.append(later)
    return passing


def _validate_alone(config: Config, date: dt.date, quiet: bool) -> Output[Verdict]:
    verdict = step.validate(config, date, quiet)
    if verdict.result.blocking:
        _record_block(config, date, verdict)
    return verdict


def _repair_earlier_days(config: Config, date: dt.date) -> None:
    """Rebuild the days whose files are damaged, and validate those that were ingested since their last verdict.

    So too a day whose votes were blocked under other rules than the config has now.
    """
    rules = RuleSet(config)
    has_gold = config.data.gold or stored_days(config, AREA)  # a label may be for a row of any day
    reach = math.inf if has_gold else config.data.window_days
    excluded = excluded_days(config)
    for day in stored_days(config):
        if not 0 < (date - day).days < reach or day in excluded:
            continue
        rows_damaged = INGEST.damaged(config, day)
        damaged = rows_damaged or VALIDATE.damaged(config, day)
        if damaged:
            log.warning("The stored files of %s are damaged. Rebuilding them.", day)
        if rows_damaged:
            _ingest_again(config, day)
        elif (date - day).days < config.data.window_days and could_add_ignored_columns(config, day):
            _add_ignored_columns(config, day)
        stored = stored_day(config, day)
        if stored is None:
            continue
        verdict = stored.verdict
        if damaged or verdict is None or (stored.standing == "votes_blocked" and verdict.rules != rules.versions):
            _validate_earlier(config, day)


def _validate_earlier(config: Config, day: dt.date) -> None:
    try:
        verdict = _validate_alone(config, day, quiet=True).result
    except InputError as error:
        log.warning("%s cannot be validated, and is left out: %s", day, error)
        return
    if verdict.blocking:
        log.warning("%s is blocked, and left out. %s", day, verdict.reason)


def _ingest_again(config: Config, day: dt.date) -> None:
    try:
        ingest(config, day)
    except InputError as error:
        remedy = f"To go on without that day, delete {day_folder(config, day)}."
        raise InputError(f"the stored copy of {day} is damaged, and {error} {remedy}") from error


def _add_ignored_columns(config: Config, day: dt.date) -> None:
    try:
        ingest(config, day)
    except InputError as error:
        log.warning("%s stays without its ignored columns, since it cannot be read again: %s", day, error)


def _record_block(config: Config, date: dt.date, output: Output[Verdict]) -> None:
    verdict = output.result
    key = output.fingerprint
    with config.repository.edit() as history:
        events = [event for event in history.events if event.date == date]
        if not events or events[-1].key != key:
            code = verdict.blocking[0].code
            history.add(Event(action="blocked", reason_code=code, reason=verdict.reason, date=date, key=key))
