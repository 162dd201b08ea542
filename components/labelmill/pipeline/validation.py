"""What surrounds the validate step: earlier days are repaired before it, and a block is recorded after it."""

import datetime as dt
import logging

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.steps.ingest.step import ingest
from labelmill.steps.validate import step
from labelmill.store.day import INGEST
from labelmill.store.slots import Output, day_folder, stored_days
from labelmill.store.verdict import VALIDATE, Verdict
from labelmill.store.window import LATE_GOLD_DAYS
from labelmill_serving import InputError
from labelmill_serving.repository.history import Event

log = logging.getLogger(__name__)


def validate(config: Config, date: dt.date | str) -> Output[Verdict]:
    """Check an ingested day. A verdict that blocks is returned like any other, and entered in the history."""
    date = parse_date(date)
    INGEST.require(config, date)
    _repair_earlier_days(config, date)
    verdict = step.validate(config, date)
    if verdict.result.blocking:
        _record_block(config, date, verdict)
    return verdict


def accept(config: Config, date: dt.date | str) -> Output[Verdict]:
    """Take a blocked day as the new normal: it joins later windows, and later days are compared with it."""
    step.record_acceptance(config, parse_date(date))
    return validate(config, date)


def _repair_earlier_days(config: Config, date: dt.date) -> None:
    """Rebuild days whose stored files are damaged, so that the window is what it would have been."""
    reach = config.data.window_days + (LATE_GOLD_DAYS if config.data.gold else 0)
    for day in stored_days(config):
        if not 0 < (date - day).days < reach:
            continue
        rows_damaged = INGEST.damaged(config, day)
        if rows_damaged or VALIDATE.damaged(config, day):
            log.warning("The stored files of %s are damaged. Rebuilding them.", day)
            if rows_damaged:
                _ingest_again(config, day)
            validate(config, day)


def _ingest_again(config: Config, day: dt.date) -> None:
    try:
        ingest(config, day)
    except InputError as error:
        remedy = f"To go on without that day, delete {day_folder(config, day)}."
        raise InputError(f"the stored copy of {day} is damaged, and {error} {remedy}") from error


def _record_block(config: Config, date: dt.date, output: Output[Verdict]) -> None:
    verdict = output.result
    key = output.fingerprint
    with config.repository.edit() as history:
        if not any(event.date == date and event.key == key for event in history.events):
            code = verdict.blocking[0].code
            history.add(Event(action="blocked", reason_code=code, reason=verdict.reason, date=date, key=key))
