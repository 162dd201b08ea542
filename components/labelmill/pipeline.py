"""A whole day in one process."""

import contextlib
import datetime as dt

from labelmill.config import Config
from labelmill.days import parse_date
from labelmill.errors import need_extras
from labelmill.gate import promote as gate
from labelmill.ingest import ingest
from labelmill.outcome import Outcome, blocked, decided
from labelmill.pruning import prune
from labelmill.training import distill, export, train
from labelmill.training.runtime import start_tensorflow
from labelmill.validate import VALIDATE, validate
from labelmill.validate.tfdv_setup import UnavailableError
from labelmill.validate.tfdv_worker import worker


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
    train(config, date, "sdm")
    for baseline in config.train.baselines:
        train(config, date, baseline)
    distill(config, date)
    export(config, date)
    return conclude(config, date, promote)


def check(config: Config, date: dt.date) -> Outcome | None:
    """The validate step. Returns the day's outcome if it ends here."""
    verdict = validate(config, date).result
    return blocked(config, date, verdict) if verdict.blocking else None


def conclude(config: Config, date: dt.date, promote: bool = True) -> Outcome:
    """The promote step, and the tidying that ends a day."""
    outcome = decided(config, date, gate(config, date, dry_run=not promote))
    prune(config, date)
    return outcome
