"""What the DAG's tasks do. A fault that a retry cannot mend fails its task at once."""

import contextlib
import datetime as dt
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from airflow.sdk import Asset, BaseOperator, BaseOperatorLink, BaseSensorOperator, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException

from labelmill import InputError, Outcome, load_config
from labelmill.cli.display import show_outcome
from labelmill.config.dates import parse_date
from labelmill.errors import BlockedError, UnreachableError
from labelmill.integrations.webhook import announce_if_stale
from labelmill.pipeline.graph import STEPS
from labelmill.steps.ingest.step import missing_inputs
from labelmill.store.outcome import outcome_of
from labelmill.store.reported import PAGE, REPORT
from labelmill_dags.airflow_days import day_of_run
from labelmill_dags.airflow_logs import show_text, steps_logging_to
from labelmill_dags.airflow_plugin import PREFIX
from labelmill_serving.repository.history import AWAITING_APPROVAL

DAY = "{{ ti.xcom_pull(task_ids='day') }}"


class DayBlocked(AirflowFailException):
    """The run fails, though nothing has gone wrong in it."""


@contextlib.contextmanager
def without_retry(task: Any) -> Iterator[None]:
    try:
        yield
    except UnreachableError:
        raise
    except (InputError, BlockedError) as error:
        show_text(task, str(error))
        raise AirflowFailException(str(error)) from None


def day_in(context: Any) -> str:
    run = context["dag_run"]
    start = run.data_interval_start if run.logical_date else None
    return day_of_run((run.conf or {}).get("date"), start, run.run_after)


def resolve_day(**context: Any) -> str:
    """The `date` parameter, else the start of the run's interval, else the day before the run was due."""
    with without_retry(context["task"]):
        return parse_date(day_in(context)).isoformat()


def show_day(task: Any, outcome: Outcome) -> None:
    linked = outcome.model_copy(update={"report": report_url(task.dag_id, task.day)})
    with contextlib.redirect_stdout(io.StringIO()) as text:
        show_outcome(linked)
    show_text(task, text.getvalue())


def fail_as_blocked(task: Any, outcome: Outcome) -> NoReturn:
    show_day(task, outcome)
    raise DayBlocked(f"{task.day} is blocked.") from None


def report_url(dag_id: str, day: str) -> str:
    base_url = conf.get("api", "base_url", fallback="").rstrip("/")
    return f"{base_url}{PREFIX}/{dag_id}/{day}/{PAGE}"


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        found = REPORT.find(load_config(operator.config_path), parse_date(operator.day))
        return report_url(ti_key.dag_id, operator.day) if found else ""


class _OnDay(BaseOperator):
    template_fields = ("day",)

    def __init__(self, *, config_path: str, day: str = DAY, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config_path = config_path
        self.day = day


class FilesSensor(_OnDay, BaseSensorOperator):
    _awaited = "the day's files"

    def poke(self, context: Any) -> bool:
        with without_retry(self):
            config = load_config(self.config_path)
            date = parse_date(self.day)
            if missing := missing_inputs(config, date):
                self._awaited = " and ".join(missing)
                self.log.info("Waiting for %s", self._awaited)
                announce_if_stale(config, date)  # with no files, nothing else would say so
        return not missing

    def execute(self, context: Any) -> None:
        run = context["dag_run"]
        if run.run_type == "backfill":
            # A backfill runs a few days at a time, so one that waited for files long overdue would hold up the rest.
            overdue = (dt.datetime.now(dt.UTC) - run.run_after).total_seconds()
            if overdue > self.timeout:
                self.timeout = 0
        try:
            super().execute(context)
        except AirflowSensorTimeout:
            message = f"{self._awaited} did not come within airflow.wait_hours. Once it is there, clear this task."
            show_text(self, message)
            raise AirflowSensorTimeout(message) from None


class StepOperator(_OnDay):
    """Runs the step that the task is named after."""

    operator_extra_links = (ReportLink(),)

    def execute(self, context: Any) -> dict[str, Any]:
        with without_retry(self), steps_logging_to(self):
            result = STEPS[self.task_id].run(load_config(self.config_path), parse_date(self.day))
        if isinstance(result, Outcome) and result.status == "blocked":
            fail_as_blocked(self, result)
        return result.model_dump(mode="json", exclude={"learned"})


class OutcomeOperator(_OnDay):
    """Shows the day's outcome in its log and as XComs. It reads the store, so it serves pods too."""

    operator_extra_links = (ReportLink(),)

    def execute(self, context: Any) -> None:
        with without_retry(self):
            outcome = outcome_of(load_config(self.config_path), parse_date(self.day))
        show_day(self, outcome)
        xcoms = outcome.model_dump(mode="json", include={"status", "reason_code", "reason", "metric", "auc", "sources"})
        for key, value in xcoms.items():
            context["ti"].xcom_push(key, value)


class ApprovalOperator(_OnDay):
    """Stands out in the grid on a day whose candidate is left for someone to deploy. It is skipped on any other."""

    operator_extra_links = (ReportLink(),)

    def execute(self, context: Any) -> None:
        outcome = outcome_of(load_config(self.config_path), parse_date(self.day))
        if outcome.reason_code != AWAITING_APPROVAL or outcome.version == outcome.deployed_version:
            raise AirflowSkipException("Nothing of this day's awaits approval.")
        show_text(
            self,
            f"Version {outcome.version} awaits approval. To approve it, run `labelmill deploy {outcome.version}` in "
            f"{Path(self.config_path).parent}\nThen clear the task promoted, if anything follows the model's asset.",
        )


class PromotionOperator(_OnDay):
    """Emits the model's asset event. It is skipped unless the day's candidate is the deployed version."""

    def execute(self, context: Any) -> None:
        outcome = outcome_of(load_config(self.config_path), parse_date(self.day))
        passed = outcome.status == "promoted" or outcome.reason_code == AWAITING_APPROVAL
        if not passed or outcome.version != outcome.deployed_version:
            raise AirflowSkipException(f"Version {outcome.version} is not deployed.")
        asset: Asset = self.outlets[0]
        extra = outcome.model_dump(include={"date", "version", "model", "metric", "auc"})
        context["outlet_events"][asset].extra = extra
