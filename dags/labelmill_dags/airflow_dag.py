"""Builds a project's Airflow DAG. TensorFlow is imported only inside tasks, after Airflow has forked."""

import datetime as dt
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, BaseOperator, CronDataIntervalTimetable, Param, TriggerRule, task

from labelmill import Config, load_config
from labelmill.steps import STEPS
from labelmill_dags import wiring
from labelmill_dags.airflow_tasks import FilesSensor, OutcomeOperator, PromotionOperator, StepOperator, resolve_day

POKE_SECONDS = 60
GUIDE = """\
Trains a model on one day's rule votes, and deploys it if it beats the deployed one.

| You see | It means | Do |
|---|---|---|
| all green | a new model is deployed | **outcome** logs the AUCs, the weights and a link to the report. |
| **promoted** skipped | the deployed model was kept | Nothing. **outcome** says why. |
| **wait_for_files** waiting or failed | the day's files have not come | Check the job that writes them. |
| **ingest** failed | a file was refused | Its log names the file and the fault. Fix that, then clear the task. |
| **validate** failed | the day is blocked | Fix the files and clear **ingest**, or run `labelmill accept`. |

The deployed model is untouched by a failed run.
"""


def build_dag(config_path: str | Path) -> DAG:
    path = Path(config_path).absolute()
    config = load_config(path)
    timeout = dt.timedelta(hours=config.airflow.timeout_hours)
    with DAG(
        f"labelmill_{config.name}",
        description=f"Rule votes in, a gated ONNX model of {config.name} out.",
        doc_md=GUIDE,
        schedule=CronDataIntervalTimetable(config.airflow.schedule, timezone="UTC"),
        start_date=dt.datetime(2000, 1, 1, tzinfo=dt.UTC),
        catchup=False,
        max_active_runs=4,  # a day whose files are late must not hold up the next
        default_args={"retries": 2, "retry_delay": dt.timedelta(minutes=2), "execution_timeout": timeout},
        params={"date": Param(None, type=["null", "string"], format="date", description="The day to run.")},
        tags=["labelmill"],
    ) as dag:
        day = task(task_id="day", doc_md=resolve_day.__doc__)(resolve_day)()
        files = FilesSensor(
            task_id="wait_for_files",
            config_path=str(path),
            mode="reschedule",
            poke_interval=POKE_SECONDS,
            timeout=3600 * config.airflow.wait_hours,
            doc_md="Waits for the day's features and votes, without holding a worker.",
        )
        steps = {name: _step(name, config, path) for name in wiring.upstream(config)}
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
        day >> files >> steps["ingest"]
        steps["promote"] >> outcome >> promoted
        for name, before in wiring.upstream(config).items():
            steps[name].set_upstream([steps[other] for other in before])
        if baselines := [steps[name] for name in wiring.baselines(config)]:
            note = "Lets the day go on when a baseline fails."
            (
                baselines
                >> EmptyOperator(task_id="baselines_done", trigger_rule=TriggerRule.ALL_DONE, doc_md=note)
                >> steps["evaluate"]
            )
    return dag


def _step(name: str, config: Config, path: Path) -> BaseOperator:
    options: dict[str, Any] = {"doc_md": STEPS[name].summary}
    if STEPS[name].trains:
        options |= config.airflow.model_dump(include={"queue", "pool"}, exclude_none=True)
    if config.kubernetes:
        from labelmill_dags.airflow_pods import pod_task

        return pod_task(name, config, path, **options)
    return StepOperator(task_id=name, config_path=str(path), **options)
