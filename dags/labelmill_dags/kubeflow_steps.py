"""What runs inside a Kubeflow component."""

import contextlib
import datetime as dt
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from labelmill import Config, InputError, Outcome, load_config
from labelmill.cli.common import handled, log_to_stderr
from labelmill.cli.display import show_outcome
from labelmill.config.dates import parse_date
from labelmill.errors import BlockedError
from labelmill.pipeline.graph import STEPS, Step
from labelmill.store.slots import day_folder
from labelmill_dags import wiring
from labelmill_dags.kubeflow_secret import NAMESPACE, load_secret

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


def run(step: str, config: str, date: str) -> BaseModel | None:
    """Run a step. A baseline that has used up its tries gives None."""
    with _exit_on_error():
        project = load_config(config)
        load_secret(project.kubernetes)
        day = parse_date(date)
        if STEPS[step].baseline:
            return _try_baseline(STEPS[step], project, day)
        for later in STEPS.values():
            if later.baseline and step in later.after:  # each run of the pipeline counts afresh
                _tries_path(later, project, day).unlink(missing_ok=True)
        return STEPS[step].run(project, day)


def decide(step: str, config: str, date: str, metrics: Any, report: Any) -> str:
    """Run a step that may end the day, and fill in its artifacts. Returns the day's status, or `passed`."""
    result = run(step, config, date)
    if not isinstance(result, Outcome):
        Path(report.path).write_text("<p>The day passed validation. Its report is on the promote step.</p>")
        return "passed"
    show_outcome(result)
    if result.report:
        shutil.copyfile(result.report, report.path)
    else:
        Path(report.path).write_text("<p>The report could not be written. This step's log says why.</p>")
    metrics.log_metric("promoted", int(result.status == "promoted"))
    for name, value in (result.auc or {}).items():
        if value is not None:
            metrics.log_metric(f"{result.metric}_{name}", value)
    return result.status


def stop(status: str) -> None:
    with _exit_on_error():
        if status == "blocked":
            raise BlockedError("the validate task has the reason in its log, and the report among its artifacts.")


def _try_baseline(step: Step, project: Config, day: dt.date) -> BaseModel | None:
    """The tries are counted on the volume, since a pod that is killed for its memory cannot catch anything."""
    path = _tries_path(step, project, day)
    with path.open("a") as tries:
        print(dt.datetime.now(dt.UTC), file=tries)
    failed = len(path.read_text().splitlines()) - 1
    if failed > wiring.RETRIES:
        log.warning("%s failed %d times, and the day goes on without it. Those tries' logs say why.", step.name, failed)
        return None
    return step.run(project, day)


def _tries_path(step: Step, project: Config, day: dt.date) -> Path:
    return day_folder(project, day) / f".{step.name}.tries"


@contextlib.contextmanager
def _exit_on_error() -> Iterator[None]:
    log_to_stderr()
    try:
        with handled():
            yield
    except typer.Exit as error:
        sys.exit(error.exit_code)
