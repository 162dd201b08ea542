"""Writes a day's report into the store."""

import datetime as dt
from pathlib import Path

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.errors import need_extras
from labelmill.steps.report.headline import refresh_headlines
from labelmill.store.evaluation import EVALUATE
from labelmill.store.fingerprints import fingerprint
from labelmill.store.outcome import Outcome, outcome_of
from labelmill.store.reported import PAGE, REPORT, Reported, latest_report
from labelmill.store.slots import stored_days
from labelmill.store.verdict import VALIDATE
from labelmill_serving import InputError

TREND_DAYS = 60


def report(config: Config, date: dt.date | str) -> Outcome:
    """The outcome of a day that was decided or blocked, with its report written if that is not up to date."""
    date = parse_date(date)
    outcome = outcome_of(config, date)
    verdict = VALIDATE.require(config, date)
    evaluated = None
    if outcome.status != "blocked":
        evaluation = EVALUATE.require(config, date)
        if evaluation.result.window not in (None, verdict.result.data_key):  # its scores are of other rows
            raise EVALUATE.out_of_date(date)
        evaluated = evaluation.fingerprint
    target = [outcome.threshold.target] if outcome.threshold else []
    key = fingerprint(verdict.fingerprint, evaluated, outcome.status, outcome.reason, config.report, *target)

    def work(folder: Path) -> Reported:
        need_extras("train")
        from labelmill.steps.report.contents import gather
        from labelmill.steps.report.page import write_report

        days = [day for day in stored_days(config) if day < date][-TREND_DAYS:]
        past = {day: found.result.rules for day in days if (found := REPORT.find(config, day))}
        contents = gather(config, outcome, verdict.result, past)
        write_report(contents, folder / PAGE)
        return Reported(rules=contents.rules, next_steps=contents.steps)

    page = REPORT.produce(config, date, key, work).folder / PAGE
    refresh_headlines(config)
    return outcome.model_copy(update={"report": str(page)})


def find_report(config: Config, date: dt.date | None = None) -> Path:
    """The page of a day, or the latest. One that can no longer be written again is given as it was stored."""
    if date:
        try:
            return Path(str(report(config, date).report))
        except InputError:
            if REPORT.find(config, date) is None:
                raise
    refresh_headlines(config)
    return REPORT.require(config, date).folder / PAGE if date else latest_report(config)
