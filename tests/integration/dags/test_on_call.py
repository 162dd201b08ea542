"""What someone on call sees, in Chromium and at the webhook, of one `labelmill airflow` with manual promotion."""

import os

import httpx
import pytest
from playwright.sync_api import expect

from local_airflow import DAG, started
from services import wait_for
from synthetic import DAYS, Project
from webhooks import SECRET, receiving

pytestmark = pytest.mark.slow
WAITING, BLOCKED, KILLED, REFUSED, BACKFILLED, MARKED = DAYS[:6]
LATE = DAYS[20:25]
# Airflow's processes load this. It kills a step as it reaches for its lock, as the kernel would for want of memory.
FAULTS = f"""
import datetime, os, signal, sys
from labelmill_dags import wiring

def kill(event, arguments):
    if event == "open" and str(arguments[0]).endswith(("{KILLED}/.ingest.lock", "/.train-vote.lock")):
        os.kill(os.getpid(), signal.SIGKILL)

wiring.RETRY_DELAY = datetime.timedelta(seconds=1)
sys.addaudithook(kill)
"""


@pytest.fixture(scope="module")
def webhook():
    with receiving() as server:
        yield server


@pytest.fixture(scope="module")
def project(tmp_path_factory, webhook):
    settings = {"train": {"baselines": ["vote"]}, "gate": {"promote": "manual", "max_age_days": 100_000}}
    return Project.create(tmp_path_factory.mktemp("on-call") / "project", notify={"webhook": webhook.url}, **settings)


@pytest.fixture(scope="module")
def airflow(project, tmp_path_factory):
    faults = tmp_path_factory.mktemp("faults")
    (faults / "sitecustomize.py").write_text(FAULTS)
    path = os.pathsep.join(filter(None, [str(faults), os.environ.get("PYTHONPATH")]))
    expect.set_options(timeout=60_000)
    with started(project, {"PYTHONPATH": path}) as airflow:
        yield airflow
    logs = (project.config.store_path / "airflow").rglob("*.log")
    assert [log for log in logs if log.is_file() and SECRET in log.read_text()] == []


def announced(webhook, day):
    return [message for message in webhook.received if message["date"] == str(day)]


def finish_with_callback(airflow, project, day):
    """Airflow's DAG processor calls the run's callback some time after the run has failed."""
    logs = project.config.store_path / "airflow" / "logs" / "dag_processor"

    def parser_log():
        return "".join(path.read_text() for path in logs.rglob("project.py.log") if "latest" not in path.parts)

    before = parser_log().count("Executing on_failure dag callback")
    run = airflow.trigger(date=str(day))
    assert airflow.finish(run) == ("failed", str(day))
    wait_for(lambda: parser_log().count("Executing on_failure dag callback") > before, 120, every=1)
    parsed = airflow.get(DAG)["last_parsed_time"]
    wait_for(lambda: airflow.get(DAG)["last_parsed_time"] != parsed, 120, every=1)
    assert "Callback failed" not in parser_log()
    return run


def assert_log_fits(page, airflow, run, task, words):
    """No line that labelmill wrote runs past the window, which is 1280 pixels wide."""
    page.goto(f"{airflow.url}/dags/labelmill_churn/runs/{run}/tasks/{task}")
    expect(page.get_by_text(words).first).to_be_visible()
    right_edges = """lines => lines.filter(line => /(INFO|WARNING) - /.test(line.innerText)).map(line => {
        const text = document.createTreeWalker(line, NodeFilter.SHOW_TEXT), range = document.createRange();
        let right = 0;
        while (text.nextNode()) {
            range.selectNode(text.currentNode);
            right = Math.max(right, range.getBoundingClientRect().right);
        }
        return right;
    })"""
    log = page.get_by_test_id("virtual-scroll-container").bounding_box()
    edges = page.locator("[data-testid^=virtualized-item]").evaluate_all(right_edges)
    assert max(edges) <= log["x"] + log["width"] <= 1280


def test_a_ready_day_passes_those_that_wait_and_its_model_awaits_approval(airflow, project, webhook, page):
    late = [airflow.trigger(date=str(day)) for day in LATE]
    for run in late:
        wait_for(lambda run=run: airflow.tasks(run)["wait_for_files"]["state"] == "up_for_reschedule", 180, every=1)
    project.write_day(WAITING, rows=600, gold=300)
    page.goto(f"{airflow.url}/dags/labelmill_churn")
    airflow.sign_in(page)
    page.get_by_test_id("trigger-dag-button").click()
    page.locator("[name=element_date]").fill(str(WAITING))
    page.get_by_test_id("trigger-dag-submit").click()
    (run,) = wait_for(lambda: set(airflow.runs("manual")) - set(late), every=1)
    assert airflow.finish(run) == ("success", str(WAITING))
    assert {airflow.get(f"{DAG}/dagRuns/{run}")["state"] for run in late} == {"running"}

    states = {name: task["state"] for name, task in airflow.tasks(run).items()}
    assert [states[name] for name in ("awaiting_approval", "promoted", "train_vote")] == [
        "success",
        "skipped",
        "failed",
    ]
    assert project.status()["deployed_version"] is None
    assert airflow.get("/api/v2/assets/events")["asset_events"] == []
    assert [message["event"] for message in announced(webhook, WAITING)] == ["awaiting_approval"]
    page.goto(f"{airflow.url}/dags/labelmill_churn/runs")
    for day in (WAITING, *LATE):
        expect(page.get_by_role("link", name=f"manual__{day}__")).to_be_in_viewport()
    assert_log_fits(page, airflow, run, "awaiting_approval", "Version 1 awaits approval")
    assert_log_fits(page, airflow, run, "outcome", "`labelmill deploy 1`")

    assert project.cli("deploy", "1").exit_code == 0
    airflow.clear(run, "promoted")
    (event,) = wait_for(lambda: airflow.get("/api/v2/assets/events")["asset_events"], 120, every=1)
    assert event["extra"]["version"] == "1"

    project.configure(airflow={"wait_hours": 0.001})
    assert {airflow.finish(run)[0] for run in [*late, *airflow.runs("scheduled")]} == {"failed"}
    project.configure(airflow={"wait_hours": 20})
    for day in LATE:
        (message,) = wait_for(lambda day=day: announced(webhook, day))
        assert f"wait_for_files failed: data/{day}/features.*" in message["text"]


def test_the_report_needs_a_login_and_is_never_out_of_date(airflow, project, webhook, page):
    project.write_day(WAITING, rows=600, gold=300)
    project.check(WAITING)
    project.write(BLOCKED, features=project.write_day(BLOCKED, rows=600, gold=300)[0].drop(columns="plan"))
    run = finish_with_callback(airflow, project, BLOCKED)
    assert [message["event"] for message in announced(webhook, BLOCKED)] == ["blocked"]
    report = f"{airflow.url}/labelmill/labelmill_churn/{BLOCKED}/report.html"
    for page_file in project.config.store_path.rglob("report.html"):
        os.utime(page_file, (1e9, 1e9))  # a browser trusts its copy of an old file for longer

    assert httpx.get(report).status_code == 401
    page.context.add_cookies([{"name": "_token", "value": "of.an.earlier.start", "url": airflow.url}])
    page.goto(report)
    airflow.sign_in(page)
    expect(page).to_have_url(report)
    expect(page.locator("h1")).to_contain_text("Blocked")
    assert_log_fits(page, airflow, run, "validate", "Column 'plan' is missing")
    expect(page.get_by_text("Column 'plan' is missing").first).to_be_in_viewport()

    project.write_day(BLOCKED, rows=600, gold=300)
    project.check(BLOCKED)
    page.goto(report)
    expect(page.locator("body")).to_contain_text("now passes validation")
    airflow.clear(run, "ingest")
    assert airflow.finish(run)[0] == "success"
    page.goto(report)
    expect(page.locator("h1")).to_contain_text("version")
    assert "Blocked" not in page.locator("h1").inner_text()

    page.goto(f"{airflow.url}/api/v2/auth/logout")
    page.go_back()
    expect(page.locator("[name=password]")).to_be_visible()
    page.goto(report)
    expect(page.locator("[name=password]")).to_be_visible()


def test_a_task_that_is_killed_at_every_try_is_announced_once(airflow, project, webhook):
    project.write_day(KILLED)
    run = finish_with_callback(airflow, project, KILLED)
    assert airflow.tasks(run)["ingest"]["try_number"] == 3
    (message,) = announced(webhook, KILLED)
    assert (message["event"], "ingest failed: it was killed" in message["text"]) == ("error", True)


def test_a_refused_file_is_announced_once_and_again_if_a_cleared_task_fails(airflow, project, webhook):
    project.write(REFUSED, features=project.write_day(REFUSED)[0].drop(columns="id"))
    run = finish_with_callback(airflow, project, REFUSED)
    (message,) = announced(webhook, REFUSED)
    assert (message["outcome"]["reason_code"], "'id'" in message["text"]) == ("bad_input", True)
    airflow.clear(run, "ingest")
    assert wait_for(lambda: announced(webhook, REFUSED)[1:], 120, every=1) == [message]


def test_a_task_that_is_marked_as_failed_is_announced(airflow, webhook):
    run = airflow.trigger(date=str(MARKED))
    wait_for(lambda: airflow.tasks(run)["wait_for_files"]["state"] == "up_for_reschedule", 120, every=1)
    task = f"{DAG}/dagRuns/{run}/taskInstances/wait_for_files"
    airflow.http.patch(task, json={"new_state": "failed"}).raise_for_status()
    (message,) = wait_for(lambda: announced(webhook, MARKED), 120, every=1)
    assert "wait_for_files failed: it was killed" in message["text"]


def test_a_backfill_does_not_wait_for_files_that_are_long_overdue(airflow, webhook):
    span = {"from_date": f"{BACKFILLED}T00:00:00Z", "to_date": f"{BACKFILLED}T00:00:00Z"}
    airflow.http.post("/api/v2/backfills", json={"dag_id": "labelmill_churn", **span}).raise_for_status()
    (message,) = wait_for(lambda: announced(webhook, BACKFILLED), 120, every=1)
    assert "did not come within airflow.wait_hours" in message["text"]
