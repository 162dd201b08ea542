"""Announces a run that has failed for good, once. Airflow calls neither function for a try that it will repeat."""

from typing import Any

from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSensorTimeout, AirflowTaskTimeout

from labelmill import load_config
from labelmill.cli.common import classify, failed_outcome
from labelmill.config.dates import parse_date
from labelmill.integrations.webhook import announce_error
from labelmill.store.verdict import VALIDATE
from labelmill_dags.airflow_tasks import DayBlocked, day_in

UNEXPLAINED = "it was killed, as for want of memory, or marked as failed. See its log in Airflow."


def task_failed(config_path: str, context: Any) -> None:
    """The task's own process calls this, and knows the error."""
    error = context.get("exception")
    if not isinstance(error, DayBlocked):  # the step has announced that
        _announce(config_path, context, context["ti"].task_id, *_explain(error))


def run_failed(config_path: str, context: Any) -> None:
    """The DAG processor calls this when the run has ended, so it also covers a task that could call nothing."""
    run = context["dag_run"]
    states = context["ti"].get_task_states(run.dag_id, run_ids=[run.run_id])[run.run_id]
    failed = [task for task, state in states.items() if state == "failed" and _ends_the_day(context["dag"], task)]
    if failed == ["validate"] and _is_blocked(config_path, day_in(context)):
        return
    _announce(config_path, context, " and ".join(failed) or None, *_explain(None))


def _ends_the_day(dag: Any, task_id: str) -> bool:
    return task_id in dag.task_dict and bool(dag.get_task(task_id).on_failure_callback)


def _is_blocked(config_path: str, day: str) -> bool:
    verdict = VALIDATE.find(load_config(config_path), parse_date(day))
    return bool(verdict and verdict.result.blocking)


def _explain(error: BaseException | str | None) -> tuple[str, str]:
    if not isinstance(error, BaseException):
        return "step_failed", UNEXPLAINED
    if isinstance(error, AirflowTaskTimeout):
        return "step_failed", "it ran for longer than airflow.timeout_hours."
    if isinstance(error, AirflowFailException | AirflowSensorTimeout):
        return "bad_input", str(error)
    if isinstance(error, AirflowException):
        return "step_failed", str(error)
    _, code, reason = classify(error)
    return code, reason


def _announce(config_path: str, context: Any, task: str | None, code: str, reason: str) -> None:
    outcome = failed_outcome(code, reason, day_in(context), config_path)
    run = context["dag_run"]  # if it is cleared and fails again, it is announced again
    announce_error(config_path, outcome, task, f"{run.run_id} {run.clear_number}")
