"""Which day a run covers. It is put in the run's id, which is what Airflow's lists and headings show."""

import contextlib
import datetime as dt
import functools
import json
import re
import uuid
from contextvars import ContextVar
from typing import Any

from airflow.timetables.interval import CronDataIntervalTimetable

TRIGGER_ROUTE = re.compile(r"/api/v2/dags/labelmill_[^/]+/dagRuns$")

_trigger_conf: ContextVar[dict[str, Any] | None] = ContextVar("trigger_conf", default=None)


def day_of_run(parameter: str | None, interval_start: dt.datetime | None, run_after: dt.datetime) -> str:
    """The `date` parameter, else the start of the run's interval, else the day before the run was due."""
    start = interval_start or run_after - dt.timedelta(days=1)
    return parameter or start.astimezone(dt.UTC).date().isoformat()


class DayTimetable(CronDataIntervalTimetable):
    """Names a run `scheduled__2026-01-31__5f3a9c`. Airflow's own ids hold the time at which a run was due."""

    def generate_run_id(self, *, run_type: Any, run_after: Any, data_interval: Any, **extra: Any) -> str:
        conf = _trigger_conf.get() if run_type == "manual" else {}
        if conf is not None:  # `airflow dags trigger` does not show us its --conf, which may name any day
            with contextlib.suppress(TypeError, ValueError):  # Airflow refuses such a date when it creates the run
                day = day_of_run(conf.get("date"), data_interval and data_interval.start, run_after)
                return _run_id(run_type, day)
        return super().generate_run_id(run_type=run_type, run_after=run_after, data_interval=data_interval, **extra)

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Any:
        _name_backfilled_runs()  # any process that creates runs comes here first, and no worker does
        return super().deserialize(data)


def _run_id(run_type: Any, day: str) -> str:
    return str(run_type.generate_run_id(suffix=f"{dt.date.fromisoformat(day)}__{uuid.uuid4().hex[:6]}"))


@functools.cache
def _name_backfilled_runs() -> None:
    """A backfill does not ask the timetable, and its own ids hold the day after the one that is covered."""
    from airflow.models.dagrun import DagRun
    from sqlalchemy import event

    @event.listens_for(DagRun, "init")
    def name(run: Any, arguments: Any, fields: dict[str, Any]) -> None:
        if str(fields.get("dag_id")).startswith("labelmill_") and fields.get("run_type") == "backfill":
            with contextlib.suppress(LookupError, TypeError, ValueError):  # it then keeps Airflow's id
                day = day_of_run((fields["conf"] or {}).get("date"), fields["data_interval"][0], fields["run_after"])
                fields["run_id"] = _run_id(fields["run_type"], day)


class TriggerConfMiddleware:
    """Shows the timetable the conf of a run that is triggered in the UI or the API. It changes no request."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope.get("method") != "POST" or not TRIGGER_ROUTE.search(scope["path"]):
            await self.app(scope, receive, send)
            return
        body = bytearray()
        conf: dict[str, Any] = {}

        async def receive_and_read() -> Any:
            message = await receive()
            body.extend(message.get("body", b""))
            if not message.get("more_body"):
                with contextlib.suppress(ValueError, TypeError, AttributeError):  # Airflow answers a bad body
                    conf.update(json.loads(body).get("conf") or {})
            return message

        token = _trigger_conf.set(conf)
        try:
            await self.app(scope, receive_and_read, send)
        finally:
            _trigger_conf.reset(token)
