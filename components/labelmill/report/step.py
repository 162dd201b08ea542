"""Stores a day's report, and finds it again."""

import datetime as dt
from pathlib import Path

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.days import parse_date
from labelmill.errors import need_extras
from labelmill.gate import EVALUATE
from labelmill.outcome import Outcome, outcome_of
from labelmill.report.records import Rule
from labelmill.store import Slot, fingerprint, stored_days
from labelmill.validate import VALIDATE
from labelmill_serving import InputError

PAGE = "report.html"
TREND_DAYS = 60


class Reported(BaseModel):
    rules: list[Rule]
    next_steps: list[str]


REPORT = Slot("report", Reported, "report")


def report(config: Config, date: dt.date | str) -> Outcome:
    """The outcome of a day that was decided or blocked, with its report written if that is not up to date."""
    date = parse_date(date)
    outcome, verdict = outcome_of(config, date), VALIDATE.require(config, date)
    evaluated = None if outcome.status == "blocked" else EVALUATE.require(config, date).fingerprint
    key = fingerprint(verdict.fingerprint, evaluated, outcome.status, outcome.reason, config.report)

    def work(folder: Path) -> Reported:
        need_extras("train")
        from labelmill.report.contents import gather
        from labelmill.report.page import write_report

        days = [day for day in stored_days(config) if day < date][-TREND_DAYS:]
        past = {day: found.result.rules for day in days if (found := REPORT.find(config, day))}
        contents = gather(config, outcome, verdict.result, past)
        write_report(contents, folder / PAGE)
        return Reported(rules=contents.rules, next_steps=contents.steps)

    return outcome.model_copy(update={"report": str(REPORT.produce(config, date, key, work).folder / PAGE)})


def latest_report(config: Config) -> Path:
    for day in reversed(stored_days(config)):
        if found := REPORT.find(config, day):
            return found.folder / PAGE
    raise InputError("there is no report yet. Run `labelmill run --date DATE` first.")
