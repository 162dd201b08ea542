"""What labelmill adds to Airflow: the reports, and run ids that name the day. Airflow finds it by an entry point."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from labelmill_dags.airflow_days import DayTimetable, TriggerConfMiddleware

PREFIX = "/labelmill"


class _Reports:
    """An ASGI app that is built on first use: every Airflow process loads plugins, and only one serves them."""

    _app: Any = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from labelmill_dags.airflow_reports import build_app

        self._app = self._app or build_app(scope["app"])
        await self._app(scope, receive, send)


class LabelmillPlugin(AirflowPlugin):
    name = "labelmill"
    timetables = [DayTimetable]
    fastapi_apps = [{"app": _Reports(), "url_prefix": PREFIX, "name": "labelmill reports"}]
    fastapi_root_middlewares = [{"middleware": TriggerConfMiddleware, "name": "labelmill run ids"}]
