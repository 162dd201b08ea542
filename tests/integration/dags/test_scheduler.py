"""The DAG under the real scheduler that `labelmill airflow` starts."""

import contextlib
import datetime as dt
import json

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from services import PASSWORD, free_port, postgresql, running, wait_for
from synthetic import DAYS, LABELMILL

pytestmark = pytest.mark.slow
DAG = "/api/v2/dags/labelmill_churn"
YESTERDAY = dt.datetime.now(dt.UTC).date() - dt.timedelta(1)


@contextlib.contextmanager
def metadata_database():
    with postgresql() as port:
        url = f"postgresql+psycopg2://labelmill:{PASSWORD}@127.0.0.1:{port}/postgres"
        yield {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url}


class Airflow:
    def __init__(self, project, port):
        self.url = f"http://127.0.0.1:{port}"
        self.password = json.loads((project.config.store_path / "airflow" / "passwords.json").read_text())["admin"]
        token = httpx.post(f"{self.url}/auth/token", json={"username": "admin", "password": self.password}, timeout=60)
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {token.json()['access_token']}"}, timeout=60
        )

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


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_scheduled_manual_and_backfilled_runs(project, page, tmp_path, database):
    project.configure(train={"baselines": []})
    for day in DAYS[:5]:
        project.write_day(day, rows=600, gold=300)
    port = free_port()
    with contextlib.ExitStack() as stack:
        settings = stack.enter_context(metadata_database()) if database == "postgresql" else {}
        server = stack.enter_context(running([LABELMILL, "airflow", "--port", port, "-c", project.path], settings))
        wait_for(lambda: "Sign in as admin" in server.output() or server.poll() is not None, 300)
        assert f"http://127.0.0.1:{port}" in server.output()
        assert httpx.get(f"http://127.0.0.1:{port}{DAG}").status_code == 401
        airflow = Airflow(project, port)

        (scheduled,) = wait_for(lambda: airflow.runs("scheduled"), 120, every=1)
        wait_for(lambda: airflow.tasks(scheduled)["wait_for_files"]["state"] == "up_for_reschedule", 120, every=1)
        sockets = [c for child in psutil.Process(server.pid).children(True) for c in _connections(child)]
        assert {c.laddr.ip for c in sockets if c.status == "LISTEN"} == {"127.0.0.1"}

        backfill(airflow, project)
        project.write_day(YESTERDAY, rows=600, gold=300)
        assert airflow.finish(scheduled) == ("success", str(YESTERDAY))
        project.write(DAYS[5], features=project.write_day(DAYS[5])[0].drop(columns="plan"))
        undated, blocked = airflow.trigger(), airflow.trigger(f"{DAYS[6]}T09:00:00Z")
        assert airflow.finish(undated) == ("success", str(YESTERDAY))
        assert airflow.finish(blocked) == ("failed", str(DAYS[5]))
        validate = airflow.tasks(blocked)["validate"]
        assert (validate["state"], validate["try_number"], validate["max_tries"]) == ("failed", 1, 2)
        on_call(airflow, page, scheduled, blocked, tmp_path)


def _connections(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.net_connections()
    return []


def backfill(airflow, project):
    span = {"from_date": f"{DAYS[0]}T00:00:00Z", "to_date": f"{DAYS[4]}T00:00:00Z", "max_active_runs": 5}
    airflow.http.post("/api/v2/backfills", json={"dag_id": "labelmill_churn", **span}).raise_for_status()
    wait_for(lambda: len(airflow.runs("backfill")) == 5, every=1)
    assert sorted(map(airflow.finish, airflow.runs("backfill"))) == [("success", str(day)) for day in DAYS[:5]]
    history = project.status()["history"]
    assert sorted(event["date"] for event in history) == list(map(str, DAYS[:5]))
    assert len({event["version"] for event in history}) == 5
    promoted = [event for event in history if event["action"] == "promoted"]
    assert [event["date"] for event in promoted] == sorted(event["date"] for event in promoted)
    assert project.status()["deployed_version"] == promoted[-1]["version"]
    announced = {event["extra"]["version"] for event in airflow.get("/api/v2/assets/events")["asset_events"]}
    assert promoted[-1]["version"] in announced
    assert announced <= {event["version"] for event in promoted}


def on_call(airflow, page, run, blocked, screenshots):
    """What someone who has only the UI can see."""
    expect.set_options(timeout=60_000)
    page.set_viewport_size({"width": 1600, "height": 950})
    report = f"{airflow.url}/labelmill/labelmill_churn/{YESTERDAY}/report.html"
    assert httpx.get(report).status_code == 401
    page.goto(airflow.url)
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", airflow.password)
    page.click("[type=submit]")
    page.wait_for_url(lambda url: "login" not in url)
    for place, button, words in [
        ("", "Dag Docs", "the day is blocked"),
        ("/tasks/outcome", "Documentation", "rules' weights"),
    ]:
        page.goto(f"{airflow.url}/dags/labelmill_churn{place}")
        page.get_by_role("button", name=button).click()
        expect(page.get_by_text(words).first).to_be_visible()
    for name, run_id, task, words, heading in [
        ("blocked", blocked, "validate", ["Column 'plan' is missing", "report.html"], "Blocked"),
        ("outcome", run, "outcome", ["gold_auc", "big_spender", "Deployed: version"], "version"),
    ]:
        address = f"{airflow.url}/dags/labelmill_churn/runs/{run_id}/tasks/{task}"
        page.goto(address)
        for text in words:
            expect(page.get_by_text(text).first).to_be_visible()
        page.screenshot(path=screenshots / f"{name}.png")
        page.goto(f"{address}/details")
        page.goto(page.get_by_role("link", name="Report").get_attribute("href"))
        expect(page.locator("h1")).to_contain_text(heading)
