"""Serves the reports from Airflow's API server, to users who may read the DAG."""

import datetime as dt
import os
import urllib.parse

from airflow.api_fastapi.core_api.security import get_user, requires_access_dag
from airflow.configuration import conf
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, RedirectResponse

from labelmill import Config, load_config
from labelmill.store.reported import PAGE, REPORT
from labelmill.store.slots import Output
from labelmill.store.verdict import VALIDATE
from labelmill_dags.airflow_plugin import PREFIX

HEADERS = {
    # The page has no scripts, and must never run any under Airflow's origin.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    # A rerun writes another report at the same address, and none may outlast a logout.
    "Cache-Control": "no-store",
}


def build_app(airflow_app: FastAPI) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers={HTTPException: _refusal})
    app.state = airflow_app.state
    app.get("/{dag_id}/{date}/{name}", dependencies=[Depends(requires_access_dag("GET"))])(_report_file)
    return app


def _report_file(dag_id: str, date: dt.date, name: str) -> FileResponse:
    config = _config_of(dag_id)
    found = REPORT.find(config, date)
    if not found or name not in (file.name for file in found.folder.iterdir()):
        raise HTTPException(404, f"{date} has no report yet, or its report has no such file.")
    if _is_of_a_lifted_block(config, date, found):
        raise HTTPException(404, f"{date} now passes validation. Its report will be here once promote has run.")
    return FileResponse(found.folder / name, headers=HEADERS)


def _config_of(dag_id: str) -> Config:
    for path in filter(None, os.environ.get("LABELMILL_CONFIG", "").split(os.pathsep)):
        config = load_config(path)
        if dag_id == f"labelmill_{config.name}":
            return config
    raise HTTPException(404, "The API server's LABELMILL_CONFIG does not name this DAG's project.")


def _is_of_a_lifted_block(config: Config, date: dt.date, report: Output) -> bool:
    """A repaired day keeps the report of its block until the gate has decided."""
    verdict = VALIDATE.find(config, date)
    if verdict is None or verdict.result.blocking:
        return False
    actions = [event.action for event in config.repository.history().events if event.date == date]
    return actions[-1:] == ["blocked"] and (report.folder / PAGE).stat().st_mtime < verdict.folder.stat().st_mtime


async def _refusal(request: Request, error: HTTPException) -> Response:
    """A browser that is not signed in goes to the login, and comes back."""
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": error.detail}, error.status_code, HEADERS)
    try:
        await get_user(request, None, None)
    except HTTPException:
        root = urllib.parse.urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/")
        page = "{dag_id}/{date}/{name}".format_map(request.path_params)
        query = urllib.parse.urlencode({"next": f"{root}{PREFIX}/{page}"})
        return RedirectResponse(f"{root}/api/v2/auth/login?{query}", headers=HEADERS)
    return PlainTextResponse(error.detail, error.status_code, HEADERS)
