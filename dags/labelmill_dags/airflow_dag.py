"""Builds a project's Airflow DAG. TensorFlow is imported only inside tasks, after Airflow has forked."""

import datetime as dt
import functools
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, BaseOperator, Param, TriggerRule, task

from labelmill import Config, load_config
from labelmill.pipeline.graph import STEPS, Step, plan
from labelmill_dags import wiring
from labelmill_dags.airflow_days import DayTimetable
from labelmill_dags.airflow_failures import run_failed, task_failed
from labelmill_dags.airflow_tasks import (
    ApprovalOperator,
    FilesSensor,
    OutcomeOperator,
    PromotionOperator,
    StepOperator,
    resolve_day,
)

POKE_SECONDS = 60
MAX_RUNS = 1000  # runs that wait for files count too, so it is the steps that are limited
MAX_DAYS_IN_A_STEP = 4
GUIDE = """\
Trains a model on one day's rule votes, and deploys it if it beats the deployed one. A run's id names its day.

| You see | It means | Do |
|---|---|---|
| **promoted** green | a new model is deployed | **outcome** logs the AUCs, the weights and a link to the report. |
| **promoted** skipped | the deployed model was kept | **outcome** says why, and if it needs a review. |
| **awaiting_approval** green | the new model passed, and is not deployed | Its log has the command that approves it. |
| **wait_for_files** waiting or failed | the day's files have not come | Check the job that writes them. |
| **ingest** failed | a file was refused | Its log names the file and the fault. Fix that, then clear the task. |
| **validate** failed | the day is blocked | Fix the files and clear **ingest**, or run `labelmill accept`. |

The deployed model is untouched by a failed run.
"""


def build_dag(config_path: str | Path) -> DAG:
    """The DAG `labelmill_<name>` of the project whose config is at `config_path`.

    Example:
        In a file of Airflow's DAGs folder::

            churn = build_dag("/projects/churn/labelmill.yaml")
    """
    path = Path(config_path).absolute()
    config = load_config(path)
    timeout = dt.timedelta(hours=config.airflow.timeout_hours)
    with DAG(
        f"labelmill_{config.name}",
        description=f"Rule votes in, a gated ONNX model of {config.name} out.",
        doc_md=GUIDE,
        schedule=DayTimetable(config.airflow.schedule, timezone="UTC"),
        start_date=dt.datetime(2000, 1, 1, tzinfo=dt.UTC),
        catchup=False,
        max_active_runs=MAX_RUNS,
        default_args={
            "retries": wiring.RETRIES,
            "retry_delay": wiring.RETRY_DELAY,
            "execution_timeout": timeout,
            "weight_rule": "upstream",  # a free worker goes to a step before it goes to look for another day's files
            "on_failure_callback": functools.partial(task_failed, str(path)),
        },
        on_failure_callback=functools.partial(run_failed, str(path)),
        params={"date": Param(None, type=["null", "string"], format="date", description="The day to run.")},
        tags=["labelmill"],
    ) as dag:
        day_task = task(task_id="day", doc_md=resolve_day.__doc__)(resolve_day)
        day = day_task()
        files = FilesSensor(
            task_id="wait_for_files",
            config_path=str(path),
            mode="reschedule",
            poke_interval=POKE_SECONDS,
            timeout=3600 * config.airflow.wait_hours,
            doc_md="Waits for the day's features and votes, without holding a worker.",
        )
        steps = _add_steps(config, path)
        outcome = OutcomeOperator(
            task_id="outcome",
            config_path=str(path),
            doc_md="The decision, its reason, the AUCs and the rules' weights are in this task's log.",
        )
        promoted = PromotionOperator(
            task_id="promoted",
            config_path=str(path),
            outlets=[Asset(f"labelmill_{config.name}_model")],
            doc_md="Emits an asset event for a new model. Skipped when the deployed one is kept.",
        )
        day >> files >> steps[0]
        steps[-1] >> outcome >> promoted
        if config.gate.promote == "manual":
            outcome >> ApprovalOperator(
                task_id="awaiting_approval",
                config_path=str(path),
                doc_md="Succeeds if the day's model passed the gate, and was left for someone to deploy.",
            )
    return dag


def _add_steps(config: Config, path: Path) -> list[BaseOperator]:
    """A task for each step of the graph, in order."""
    tasks: dict[str, BaseOperator] = {}
    for step in plan(config):
        tasks[step.name] = _task(step, config, path)
        required = [tasks[name] for name in step.after if not STEPS[name].baseline]
        baselines = [tasks[name] for name in step.after if STEPS[name].baseline]
        tasks[step.name].set_upstream(required)
        if baselines:
            note = "Lets the day go on when a baseline fails."
            done = EmptyOperator(task_id="baselines_done", trigger_rule=TriggerRule.ALL_DONE, doc_md=note)
            baselines >> done >> tasks[step.name]
    return list(tasks.values())


def _task(step: Step, config: Config, path: Path) -> BaseOperator:
    options: dict[str, Any] = {"doc_md": step.summary, "max_active_tis_per_dag": MAX_DAYS_IN_A_STEP}
    if step.baseline:  # the day goes on without it
        options["on_failure_callback"] = None
    if step.uses_gpu:
        options |= config.airflow.model_dump(include={"queue", "pool"}, exclude_none=True)
    if not config.kubernetes:
        return StepOperator(task_id=step.name, config_path=str(path), **options)

    from labelmill_dags.airflow_pods import StepPodOperator, pod_options
    from labelmill_dags.airflow_workers import WorkersOperator

    options |= pod_options(step, config, path)
    if step.uses_gpu and config.kubernetes.workers > 1:
        return WorkersOperator(workers=config.kubernetes.workers, **options)
    return StepPodOperator(**options)
