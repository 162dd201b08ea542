"""A client of the Airflow that `labelmill airflow` starts."""

import contextlib
import json

import httpx

from services import free_port, running, wait_for
from synthetic import LABELMILL

DAG = "/api/v2/dags/labelmill_churn"


@contextlib.contextmanager
def started(project, variables=None):
    port = free_port()
    with running([LABELMILL, "airflow", "--port", port, "-c", project.path], variables) as process:
        wait_for(lambda: "Sign in as admin" in process.output() or process.poll() is not None, 300, every=0.5)
        assert f"http://127.0.0.1:{port}" in process.output()
        airflow = Airflow(project, port)
        airflow.process = process
        yield airflow


class Airflow:
    def __init__(self, project, port):
        self.url = f"http://127.0.0.1:{port}"
        self.password = json.loads((project.config.store_path / "airflow" / "passwords.json").read_text())["admin"]
        token = httpx.post(f"{self.url}/auth/token", json={"username": "admin", "password": self.password}, timeout=60)
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {token.json()['access_token']}"}, timeout=60
        )
        wait_for(lambda: self.http.get(DAG).is_success, 120, every=1)

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def runs(self, kind):
        return [run["dag_run_id"] for run in self.http.get(f"{DAG}/dagRuns?run_type={kind}").json().get("dag_runs", [])]

    def trigger(self, logical_date=None, **conf):
        response = self.http.post(f"{DAG}/dagRuns", json={"logical_date": logical_date, "conf": conf})
        return response.raise_for_status().json()["dag_run_id"]

    def tasks(self, run):
        return {task["task_id"]: task for task in self.get(f"{DAG}/dagRuns/{run}/taskInstances")["task_instances"]}

    def finish(self, run):
        """The run's state once it has ended, and the day that it read."""
        state = wait_for(
            lambda: {self.get(f"{DAG}/dagRuns/{run}")["state"]} & {"success", "failed"}, 900, every=3
        ).pop()
        return state, self.get(f"{DAG}/dagRuns/{run}/taskInstances/day/xcomEntries/return_value")["value"]

    def clear(self, run, task):
        """The task, and those after it."""
        which = {"dag_run_id": run, "task_ids": [task], "include_downstream": True, "only_failed": False}
        self.http.post(f"{DAG}/clearTaskInstances", json=which | {"dry_run": False}).raise_for_status()

    def sign_in(self, page):
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", self.password)
        page.click("[type=submit]")
        page.wait_for_url(lambda url: "login" not in url)
