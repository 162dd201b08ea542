"""A whole day in one process."""

import contextlib
import datetime as dt
import logging

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.errors import NoVotesError, need_extras
from labelmill.integrations.tensorflow import start_tensorflow
from labelmill.pipeline.graph import plan
from labelmill.pipeline.validation import validate
from labelmill.steps.ingest.step import ingest, missing_inputs
from labelmill.steps.validate.tfdv_setup import UnavailableError
from labelmill.steps.validate.tfdv_worker import stop_workers, worker
from labelmill.store.day import INGEST, Ingested
from labelmill.store.exclusions import excluded_days
from labelmill.store.outcome import Outcome
from labelmill.store.verdict import VALIDATE, Verdict

log = logging.getLogger(__name__)
LARGE_WINDOW = 1_000_000  # rows; training then needs TFDV's memory more than a next day needs its head start


def run(config: Config, date: dt.date | str, promote: bool = True) -> Outcome:
    """Run every step of a day that is not up to date.

    Args:
        config: The project.
        date: The day, as a date or as YYYY-MM-DD.
        promote: If false, the deployed model is kept whatever the gate says.

    Returns:
        What became of the day. A blocked day is an outcome, not an error.

    Raises:
        InputError: The day's files or the config were refused.

    Example:
        >>> run(load_config("flights-demo/labelmill.yaml"), "2013-06-10").status  # doctest: +SKIP
        'promoted'
    """
    date = parse_date(date)
    need_extras("train")
    for step in plan(config):
        action = step.dry_run if step.dry_run and not promote else step.run
        match action(config, date):
            case Outcome() as outcome:
                return outcome
            case Ingested():
                _start_imports(config, date)
            case Verdict():
                _free_memory(config, date)
    raise AssertionError("the graph's last step ends the day")


def catch_up(config: Config, date: dt.date | str) -> None:
    """Ingest and validate the earlier days of `date`'s window that have files, without training on each."""
    last = parse_date(date)
    excluded = excluded_days(config)
    for back in range(config.data.window_days - 1, 0, -1):
        day = last - dt.timedelta(back)
        if config.data.has_days and day not in excluded and not missing_inputs(config, day):
            ingest(config, day, catching_up=True)
            try:
                verdict = validate(config, day).result
            except NoVotesError as error:
                log.warning("%s is left out: %s", day, error)
                continue
            if verdict.blocking:
                log.warning("%s is blocked, and left out. %s", day, verdict.reason)


def _start_imports(config: Config, date: dt.date) -> None:
    """TFDV and TensorFlow each take seconds to import. If the day has yet to be validated, let the two overlap."""
    verdict = VALIDATE.find(config, date)
    validated = verdict and verdict.result.window[date] == INGEST.require(config, date).fingerprint
    if config.validation.tfdv != "skip" and not validated:
        with contextlib.suppress(UnavailableError):  # validation reports it
            worker(config)
        start_tensorflow()


def _free_memory(config: Config, date: dt.date) -> None:
    if INGEST.require(config, date).result.rows * config.data.window_days > LARGE_WINDOW:
        stop_workers()
