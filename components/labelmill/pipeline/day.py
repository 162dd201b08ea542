"""A whole day in one process."""

import contextlib
import datetime as dt
import functools
import logging
from collections.abc import Iterator

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.errors import NoVotesError, need_extras
from labelmill.pipeline.graph import plan
from labelmill.pipeline.overlap import (
    baselines_can_overlap,
    beside_teacher,
    free_memory,
    limit_threads,
    start_imports,
    start_tfdv,
)
from labelmill.pipeline.validation import validate
from labelmill.steps.ingest.step import ingest, missing_inputs
from labelmill.store.day import Ingested
from labelmill.store.encoded import Encoded
from labelmill.store.exclusions import excluded_days
from labelmill.store.outcome import Outcome
from labelmill.store.verdict import Verdict

log = logging.getLogger(__name__)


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
    steps = plan(config)
    baselines = [functools.partial(step.run, config, date) for step in steps if step.baseline]
    started: Iterator[BaseModel] | None = None  # the baselines' results, if they train beside SDM
    start_tfdv(config, date)
    with contextlib.ExitStack() as stack:
        for step in steps:
            action = step.dry_run if step.dry_run and not promote else step.run
            result = next(started) if step.baseline and started else action(config, date)
            match result:
                case Outcome():
                    return result
                case Ingested():
                    start_imports(config, date)
                case Verdict():
                    free_memory(config, date)
                case Encoded() if baselines and baselines_can_overlap(config, date):
                    limit_threads(config, date)
                    started = stack.enter_context(beside_teacher(baselines))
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
