"""The two ways in which a day ends: blocked by validation, or decided by the gate."""

import datetime as dt
import logging

from labelmill.config import Config
from labelmill.integrations.mirrors import update_mirrors
from labelmill.integrations.webhook import announce
from labelmill.pipeline.validation import validate
from labelmill.steps.gate.promotion import promote as gate
from labelmill.steps.report.step import report
from labelmill.store.outcome import Outcome, outcome_of
from labelmill.store.pruning import prune
from labelmill.store.verdict import Verdict
from labelmill_serving import InputError

log = logging.getLogger(__name__)


def check(config: Config, date: dt.date) -> Outcome | Verdict:
    """The validate step. It gives the day's outcome if the day ends here."""
    verdict = validate(config, date).result
    return publish(config, date) if verdict.blocking else verdict


def conclude(config: Config, date: dt.date, promote: bool = True) -> Outcome:
    """The promote step, and all that ends a day."""
    gate(config, date, dry_run=not promote)
    outcome = publish(config, date)
    if promote:  # a trial, whatever its settings, deletes nothing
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
    outcome.warnings += update_mirrors(config, outcome)
    return outcome
