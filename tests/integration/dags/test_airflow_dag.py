import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from synthetic import DAYS
from webhooks import receiving

RUN = """
import json, sys
from labelmill_dags.daily import dag
assert "tensorflow" not in sys.modules
states = []
for date in sys.argv[2:]:
    run = dag.test(run_conf={"date": date})
    states.append({"run": run.state, **{task.task_id: task.state for task in run.get_task_instances()}})
json.dump(states, open(sys.argv[1], "w"))
"""
POKE = """
import sqlite3, sys
from labelmill_dags.daily import dag
sensor = dag.get_task("wait_for_files")
sensor.day = sys.argv[1]
answers = []
for table in ("votes", "features"):
    answers.append(sensor.poke({}))
    with sqlite3.connect(sys.argv[2]) as database:
        database.execute(f"insert into {table} values ('a', ?, 1)", [sensor.day])
print([*answers, sensor.poke({})])
"""


@pytest.fixture
def dag_test(tmp_path):
    home = tmp_path / "airflow"
    (home / "dags").mkdir(parents=True)
    (home / "dags" / "churn.py").write_text("from labelmill_dags.daily import dag  # an Airflow DAG\n")

    def run(project, *days):
        settings = {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
        options = {"env": os.environ | settings | {"LABELMILL_CONFIG": str(project.path)}, "check": True}
        subprocess.run([Path(sys.executable).with_name("airflow"), "db", "migrate"], **options)
        subprocess.run([sys.executable, "-c", RUN, tmp_path / "states.json", *map(str, days)], **options)
        return json.loads((tmp_path / "states.json").read_text())

    return run


def test_the_dag_deploys_a_model_and_fails_on_a_blocked_day(project, dag_test):
    project.write_day(DAYS[0], rows=1000, gold=400)
    project.write(DAYS[1], features=project.write_day(DAYS[1])[0].drop(columns="plan"))
    project.write(DAYS[2], features=project.write_day(DAYS[2])[0].drop(columns="id"))
    with receiving() as webhook:
        project.configure(notify={"webhook": webhook.url})
        good, blocked, refused = dag_test(project, *DAYS[:3])
    assert [message["event"] for message in webhook.received] == ["promoted", "blocked", "error"]
    assert (refused["ingest"], webhook.received[-1]["outcome"]["reason_code"]) == ("failed", "bad_input")
    assert webhook.received[-1]["text"].startswith(f"churn, {DAYS[2]}: ingest failed: ")

    steps = ["ingest", "validate", "train_sdm", "train_cvl", "train_vote", "distill", "export", "evaluate", "promote"]
    steps += ["encode", "wait_for_files", "outcome", "promoted"]
    assert {good[name] for name in ["run", *steps]} == {"success"}
    assert (blocked["run"], blocked["validate"], blocked["promote"]) == ("failed", "failed", "upstream_failed")
    status = project.status()
    assert (status["deployed_version"], status["date"]) == ("1", str(DAYS[0]))
    assert [event["action"] for event in status["history"]] == ["promoted", "blocked"]
    assert status["history"][0]["auc"]["student"] > 0.8


def test_the_sensor_waits_for_the_rows_of_every_query(project, tmp_path):
    path = project.folder / "rows.db"
    with sqlite3.connect(path) as database:
        for table in ("features", "votes"):
            database.execute(f"create table {table} as select 'a' as id, '{DAYS[0]}' as day, 1 as value")
    queries = {table: {"sql": f"select id, value from {table} where day = :date"} for table in ("features", "votes")}
    project.configure(data=queries)
    settings = {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "LABELMILL_CONFIG": str(project.path),
        "LABELMILL_DATABASE_URL": "sqlite:///rows.db",
    }
    command = [sys.executable, "-c", POKE, str(DAYS[1]), path]
    poked = subprocess.run(command, env=os.environ | settings, check=True, capture_output=True, text=True)
    assert poked.stdout.splitlines()[-1] == "[False, False, True]"
    assert f'Waiting for the query "select id, value from features where day = :date" for {DAYS[1]}' in poked.stdout
