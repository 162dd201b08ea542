"""What the DAG's tasks do. A fault that a retry cannot mend fails its task at once."""

import contextlib
import datetime as dt
import io
from collections.abc import Iterator
from typing import Any

from airflow.sdk import Asset, BaseOperator, BaseOperatorLink, BaseSensorOperator, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from labelmill import InputError, Outcome, load_config
from labelmill.cli.display import show_outcome
from labelmill.config.dates import parse_date
from labelmill.errors import BlockedError, UnreachableError
from labelmill.integrations.webhook import announce_if_stale
from labelmill.pipeline.graph import STEPS
from labelmill.steps.ingest.step import missing_inputs
from labelmill.store.outcome import outcome_of
from labelmill.store.reported import PAGE, REPORT
from labelmill_dags.airflow_plugin import PREFIX

DAY = "{{ ti.xcom_pull(task_ids='day') }}"
LOG_WIDTH = 110


@contextlib.contextmanager
def without_retry() -> Iterator[None]:
    try:
        yield
    except UnreachableError:
        raise
    except (InputError, BlockedError) as error:
        raise AirflowFailException(str(error)) from None


def resolve_day(**context: Any) -> str:
    """The `date` parameter, else the start of the run's interval, else the day before the run was due."""
    run = context["dag_run"]
    start = context.get("data_interval_start") if run.logical_date else None
    if not start:
        start = run.run_after - dt.timedelta(days=1)
    date = context["params"].get("date") or start.astimezone(dt.UTC).date()
    with without_retry():
        return parse_date(date).isoformat()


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

    def show(self, outcome: Outcome) -> None:
        """Through the task's logger: printed lines can arrive late, and land in a group that the UI folds."""
        linked = outcome.model_copy(update={"report": report_url(self.dag_id, self.day)})
        with contextlib.redirect_stdout(io.StringIO()) as text:
            show_outcome(linked, LOG_WIDTH)
        for line in text.getvalue().splitlines():
            self.log.info("%s", line)


class FilesSensor(_OnDay, BaseSensorOperator):
    def poke(self, context: Any) -> bool:
        with without_retry():
            config = load_config(self.config_path)
            date = parse_date(self.day)
            if missing := missing_inputs(config, date):
                self.log.info("Waiting for %s", " and ".join(missing))
                announce_if_stale(config, date)  # with no files, nothing else would say so
        return not missing


class StepOperator(_OnDay):
    """Runs the step that the task is named after."""

    operator_extra_links = (ReportLink(),)

    def execute(self, context: Any) -> dict[str, Any]:
        with without_retry():
            result = STEPS[self.task_id].run(load_config(self.config_path), parse_date(self.day))
        if isinstance(result, Outcome) and result.status == "blocked":
            self.show(result)
            raise AirflowFailException(f"{self.day} is blocked. {result.reason}")
        return result.model_dump(mode="json", exclude={"learned"})


class OutcomeOperator(_OnDay):
    """Shows the day's outcome in its log and as XComs. It reads the store, so it serves pods too."""

    operator_extra_links = (ReportLink(),)

    def execute(self, context: Any) -> None:
        with without_retry():
            outcome = outcome_of(load_config(self.config_path), parse_date(self.day))
        self.show(outcome)
        xcoms = outcome.model_dump(mode="json", include={"status", "reason", "metric", "auc", "sources"})
        for key, value in xcoms.items():
            context["ti"].xcom_push(key, value)


class PromotionOperator(_OnDay):
    """Emits the model's asset event. It is skipped unless the day's candidate is the deployed version."""

    def execute(self, context: Any) -> None:
        outcome = outcome_of(load_config(self.config_path), parse_date(self.day))
        if outcome.status != "promoted" or outcome.version != outcome.deployed_version:
            raise AirflowSkipException(f"Version {outcome.deployed_version} stays deployed.")
        asset: Asset = self.outlets[0]
        extra = outcome.model_dump(include={"date", "version", "model", "metric", "auc"})
        context["outlet_events"][asset].extra = extra
