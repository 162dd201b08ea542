"""A whole day in one process."""

import contextlib
import datetime as dt
import logging

from labelmill.announcing import announce
from labelmill.config import Config
from labelmill.days import fill_date, parse_date
from labelmill.errors import need_extras
from labelmill.gate import promote as gate
from labelmill.ingest import ingest, missing_inputs
from labelmill.outcome import Outcome, outcome_of
from labelmill.pruning import prune
from labelmill.report import report
from labelmill.tracking import track
from labelmill.training import distill, export, train
from labelmill.training.runtime import start_tensorflow
from labelmill.validate import VALIDATE, validate
from labelmill.validate.tfdv_setup import UnavailableError
from labelmill.validate.tfdv_worker import stop_workers, worker
from labelmill_serving import InputError

log = logging.getLogger(__name__)
LARGE_WINDOW = 1_000_000  # rows; training then needs TFDV's memory more than a next day needs its head start


def run(config: Config, date: dt.date | str, promote: bool = True) -> Outcome:
    """Run every step that is not up to date. Bad input raises `InputError`; a blocked day is an outcome."""
    date = parse_date(date)
    need_extras("train")
    ingested, earlier = ingest(config, date), VALIDATE.find(config, date)
    if config.validation.tfdv != "skip" and (not earlier or earlier.result.window[date] != ingested.fingerprint):
        with contextlib.suppress(UnavailableError):  # validation reports it
            worker(config)  # TFDV and TensorFlow each take seconds to import: let them overlap
        start_tensorflow()
    if outcome := check(config, date):
        return outcome
    if ingested.result.rows * config.data.window_days > LARGE_WINDOW:
        stop_workers()
    train(config, date, "sdm")
    for baseline in config.train.baselines:
        train(config, date, baseline)
    distill(config, date)
    export(config, date)
    return conclude(config, date, promote)


def catch_up(config: Config, date: dt.date | str) -> None:
    """Ingest and validate the earlier days of `date`'s window that have files, without training on each."""
    last = parse_date(date)
    for day in (last - dt.timedelta(back) for back in range(config.data.window_days - 1, 0, -1)):
        if fill_date(config.data.features, day) != config.data.features and not missing_inputs(config, day):
            ingest(config, day)
            if (verdict := validate(config, day).result).blocking:
                log.warning("%s is blocked, and left out. %s", day, verdict.reason)


def check(config: Config, date: dt.date) -> Outcome | None:
    """The validate step. Returns the day's outcome if it ends here."""
    return publish(config, date) if validate(config, date).result.blocking else None


def conclude(config: Config, date: dt.date, promote: bool = True) -> Outcome:
    """The promote step, and all that ends a day."""
    gate(config, date, dry_run=not promote)
    outcome = publish(config, date)
    prune(config, date)
    return outcome


def publish(config: Config, date: dt.date) -> Outcome:
    """Write the report, and tell the webhook and MLflow. The decision stands whatever becomes of these."""
    try:
        outcome = report(config, date)
    except OSError:
        raise
    except Exception as error:
        log.warning("The report could not be written: %s", error, exc_info=not isinstance(error, InputError))
        outcome = outcome_of(config, date)
        outcome.warnings.append(f"The report could not be written: {error}")
    announce(config, outcome)
    if warning := track(config, outcome):
        outcome.warnings.append(warning)
    return outcome
