"""The DAG under the real scheduler that `labelmill airflow` starts."""

import contextlib
import datetime as dt

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from local_airflow import DAG, started
from services import PASSWORD, postgresql, wait_for
from synthetic import DAYS

pytestmark = pytest.mark.slow
YESTERDAY = dt.datetime.now(dt.UTC).date() - dt.timedelta(1)


@contextlib.contextmanager
def metadata_database():
    with postgresql() as port:
        url = f"postgresql+psycopg2://labelmill:{PASSWORD}@127.0.0.1:{port}/postgres"
        yield {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_scheduled_manual_and_backfilled_runs(project, page, tmp_path, database):
    project.configure(train={"baselines": []})
    for day in DAYS[:5]:
        project.write_day(day, rows=600, gold=300)
    with contextlib.ExitStack() as stack:
        settings = stack.enter_context(metadata_database()) if database == "postgresql" else {}
        airflow = stack.enter_context(started(project, settings))
        assert httpx.get(f"{airflow.url}{DAG}").status_code == 401

        (scheduled,) = wait_for(lambda: airflow.runs("scheduled"), 120, every=1)
        wait_for(lambda: airflow.tasks(scheduled)["wait_for_files"]["state"] == "up_for_reschedule", 120, every=1)
        sockets = [c for child in psutil.Process(airflow.process.pid).children(True) for c in _connections(child)]
        assert {c.laddr.ip for c in sockets if c.status == "LISTEN"} == {"127.0.0.1"}

        backfill(airflow, project)
        project.write_day(YESTERDAY, rows=600, gold=300)
        assert airflow.finish(scheduled) == ("success", str(YESTERDAY))
        project.write(DAYS[5], features=project.write_day(DAYS[5])[0].drop(columns="plan"))
        undated, blocked = airflow.trigger(), airflow.trigger(f"{DAYS[6]}T09:00:00Z")
        assert airflow.finish(undated) == ("success", str(YESTERDAY))
        assert airflow.finish(blocked) == ("failed", str(DAYS[5]))
        assert [run.split("__")[1] for run in (scheduled, undated, blocked)] == [*[str(YESTERDAY)] * 2, str(DAYS[5])]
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
    assert sorted(run.split("__")[1] for run in airflow.runs("backfill")) == list(map(str, DAYS[:5]))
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
    page.set_viewport_size({"width": 1280, "height": 950})
    report = f"{airflow.url}/labelmill/labelmill_churn/{YESTERDAY}/report.html"
    assert httpx.get(report).status_code == 401
    page.goto(airflow.url)
    airflow.sign_in(page)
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
