"""What runs inside a Kubeflow component."""

import contextlib
import datetime as dt
import logging
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from labelmill import InputError, Outcome, load_config
from labelmill.cli.common import classify, failed_outcome, handled, log_to_stderr
from labelmill.cli.display import show_outcome
from labelmill.config.dates import parse_date
from labelmill.errors import BlockedError, StepError
from labelmill.integrations.webhook import announce_error
from labelmill.pipeline.graph import STEPS
from labelmill_dags.kubeflow_secret import NAMESPACE, load_secret
from labelmill_dags.kubeflow_tries import Tries, read_tries, tries_path
from labelmill_serving.repository.history import AWAITING_APPROVAL

log = logging.getLogger("labelmill.kubeflow")
SERVICE_ACCOUNT = "LABELMILL_POD_SERVICE_ACCOUNT"  # the variable that holds the pod's


def start(date: str, namespace: str, service_account: str) -> str:
    """The run's day. Whoever starts a run chooses its namespace and account, so the config's can only be checked."""
    expected = [("namespace", namespace, NAMESPACE), ("service_account", service_account, SERVICE_ACCOUNT)]
    with _exit_on_error():
        for key, wanted, variable in expected:
            found = os.environ.get(variable, wanted)  # KFP's local runner has neither
            if wanted and found != wanted:
                raise InputError(
                    f"kubernetes.{key} is {wanted!r}, but this run has {found!r}. Start it with {key}={wanted!r}."
                )
        yesterday = dt.datetime.now(dt.UTC).date() - dt.timedelta(days=1)
        return str(parse_date(date) if date else yesterday)


def name_run(output: str) -> None:
    Path(output).write_text(uuid.uuid4().hex)


def run(step: str, config: str, date: str, metrics: Any = None, report: Any = None) -> None:
    """What a pipeline that release 0.1.0 compiled calls. It has no task that would stop a blocked day."""
    run_id = uuid.uuid4().hex  # it tries each step once
    if report is None:
        attempt(step, config, date, run_id)
    else:
        stop(decide(step, config, date, run_id, metrics, report))


def attempt(step: str, config: str, date: str, run_id: str) -> BaseModel | None:
    """Run a step. One that has used up its tries is announced and fails, unless it is a baseline, which gives None."""
    with _exit_on_error():
        try:
            project = load_config(config)
            load_secret(project.kubernetes)
            path = tries_path(project, run_id, step)
            earlier = read_tries(path)
            tries = Tries(series=earlier.series, started=earlier.started + 1)
            tries.write(path)
        except (InputError, OSError) as error:  # the tries cannot be counted, so this may be the last
            _, code, reason = classify(error)
            announce_error(config, failed_outcome(code, reason, date, config), step, run_id)
            raise
        if earlier.are_used_up:
            path.unlink()
            _give_up(step, config, date, earlier)
            return None
        try:
            result = STEPS[step].run(project, parse_date(date))
        except Exception as error:
            _, tries.reason_code, tries.reason = classify(error)
            with contextlib.suppress(OSError):  # the step's own error is the one to show
                tries.write(path)
            if tries.are_used_up and not STEPS[step].baseline:
                _announce(step, config, date, tries)
            raise
        path.unlink()
        return result


def decide(step: str, config: str, date: str, run_id: str, metrics: Any, report: Any) -> str:
    """Run a step that may end the day, and fill in its artifacts. Returns the day's status, or `passed`."""
    result = attempt(step, config, date, run_id)
    if not isinstance(result, Outcome):
        Path(report.path).write_text("<p>The day passed validation. Its report is on the promote step.</p>")
        return "passed"
    show_outcome(result)
    if result.report:
        shutil.copyfile(result.report, report.path)
    else:
        Path(report.path).write_text("<p>The report could not be written. This step's log says why.</p>")
    metrics.log_metric("promoted", int(result.status == "promoted"))
    metrics.log_metric(AWAITING_APPROVAL, int(result.reason_code == AWAITING_APPROVAL))
    for name, value in (result.auc or {}).items():
        if value is not None:
            metrics.log_metric(f"{result.metric}_{name}", value)
    return result.status


def stop(status: str) -> None:
    with _exit_on_error():
        if status == "blocked":
            raise BlockedError("the validate task has the reason in its log, and the report among its artifacts.")


def _give_up(step: str, config: str, date: str, tries: Tries) -> None:
    if STEPS[step].baseline:
        log.warning("%s failed %d times, and the day goes on without it: %s", step, tries.started, tries.reason)
        return
    _announce(step, config, date, tries)
    raise StepError(f"{step} failed {tries.started} times: {tries.reason}")


def _announce(step: str, config: str, date: str, tries: Tries) -> None:
    announce_error(config, failed_outcome(tries.reason_code, tries.reason, date, config), step, tries.series)


@contextlib.contextmanager
def _exit_on_error() -> Iterator[None]:
    log_to_stderr()
    try:
        with handled():
            yield
    except typer.Exit as error:
        sys.exit(error.exit_code)
