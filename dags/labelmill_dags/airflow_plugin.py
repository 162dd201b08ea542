"""Serves the reports from Airflow's API server, to users who may read the DAG. Airflow finds it by an entry point."""

import datetime as dt
import os
from typing import Any

from airflow.plugins_manager import AirflowPlugin

PREFIX = "/labelmill"
# The page has no scripts, and must never run any under Airflow's origin.
HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


class _Reports:
    """An ASGI app that is built on first use: every Airflow process loads plugins, and only one serves them."""

    _app: Any = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self._app = self._app or _build(scope["app"])
        await self._app(scope, receive, send)


def _build(airflow_app: Any) -> Any:
    from airflow.api_fastapi.core_api.security import requires_access_dag
    from fastapi import Depends, FastAPI, HTTPException
    from fastapi.responses import FileResponse

    from labelmill import load_config
    from labelmill.store.reported import REPORT

    app = FastAPI(openapi_url=None)
    app.state = airflow_app.state

    @app.get("/{dag_id}/{date}/{name}", dependencies=[Depends(requires_access_dag("GET"))])
    def report_file(dag_id: str, date: dt.date, name: str) -> FileResponse:
        for path in os.environ.get("LABELMILL_CONFIG", "").split(os.pathsep):
            if not path:
                continue
            config = load_config(path)
            if dag_id != f"labelmill_{config.name}":
                continue
            found = REPORT.find(config, date)
            if found and name in (file.name for file in found.folder.iterdir()):
                return FileResponse(found.folder / name, headers=HEADERS)
        raise HTTPException(404, "That day has no report yet, or LABELMILL_CONFIG does not name this DAG's project.")

    return app


class LabelmillPlugin(AirflowPlugin):
    name = "labelmill"
    fastapi_apps = [{"app": _Reports(), "url_prefix": PREFIX, "name": "labelmill reports"}]
