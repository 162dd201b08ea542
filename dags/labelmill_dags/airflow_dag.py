"""Builds a project's Airflow DAG. TensorFlow is imported only inside tasks, after Airflow has forked."""

import datetime as dt
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronDataIntervalTimetable, Param, TriggerRule, task
from airflow.sdk.exceptions import AirflowFailException

from labelmill import InputError, Outcome, load_config
from labelmill.days import parse_date
from labelmill.errors import BlockedError
from labelmill.steps import STEPS
from labelmill_dags import wiring


def build_dag(config_path: str | Path) -> DAG:
    path = Path(config_path).absolute()
    config = load_config(path)
    with DAG(
        f"labelmill_{config.name}",
        schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
        start_date=dt.datetime(2000, 1, 1, tzinfo=dt.UTC),
        catchup=False,
        max_active_runs=1,
        params={"date": Param(None, type=["null", "string"], format="date", description="The day to run.")},
        tags=["labelmill"],
    ) as dag:
        day = task(task_id="day")(resolve_day)()
        tasks: dict[str, Any] = {}
        for name, before in wiring.upstream(config).items():
            tasks[name] = task(task_id=name, multiple_outputs=False)(run_step)(name, str(path), day)
            for other in before:
                tasks[other] >> tasks[name]
        if baselines := [tasks[name] for name in wiring.baselines(config)]:
            (
                baselines
                >> EmptyOperator(task_id="baselines_done", trigger_rule=TriggerRule.ALL_DONE)
                >> tasks["evaluate"]
            )
    return dag


def resolve_day(**context: Any) -> str:
    """The `date` parameter, else the start of the run's interval, else the day before the run was due."""
    start = context.get("data_interval_start") or context["dag_run"].run_after - dt.timedelta(days=1)
    try:
        return parse_date(context["params"].get("date") or start.astimezone(dt.UTC).date()).isoformat()
    except InputError as error:
        raise AirflowFailException(str(error)) from None


def run_step(name: str, config_path: str, date: str) -> dict[str, Any]:
    try:
        result = STEPS[name].run(load_config(config_path), parse_date(date))
    except (InputError, BlockedError) as error:
        raise AirflowFailException(str(error)) from None
    if isinstance(result, Outcome) and result.status == "blocked":
        raise AirflowFailException(f"{date} is blocked. {result.reason}")
    return result.model_dump(mode="json")
