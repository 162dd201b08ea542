"""Stores that earlier releases wrote, without their source files. `expected/` holds what that release printed."""

import io
import json
import shutil
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from labelmill.store import fingerprints
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import open_window
from services import serving
from synthetic import DAYS, LABELMILL, Project, make_rows

STORES = sorted(Path(__file__).with_name("stores").iterdir())
pytestmark = pytest.mark.parametrize("stored", STORES, ids=lambda path: path.name)


@pytest.fixture
def project(stored, tmp_path):
    return Project(shutil.copytree(stored, tmp_path / "project"))


@pytest.fixture(params=["as released", "after a release that redoes every step"])
def revision(request, monkeypatch):
    if request.param != "as released":
        monkeypatch.setattr(fingerprints, "REVISION", "99")


def printed(project, *arguments):
    result = project.cli(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def expected(project, name):
    path = project.folder / "expected" / name
    return json.loads(path.read_text()) if path.suffix == ".json" else pd.read_csv(path)


def assert_same_table(text, table):
    found = pd.read_csv(io.StringIO(text))
    pd.testing.assert_frame_equal(found[list(table)], table, atol=1e-5)


def test_status_and_predict(project, revision):
    status = project.status()
    released = expected(project, "status.json")
    assert status["deployed_version"] == released["deployed_version"]
    for event, as_released in zip(status["history"], released["history"], strict=True):
        assert event.items() >= as_released.items()
    assert_same_table(
        printed(project, "predict", project.folder / "rows.csv", "-o", "-"), expected(project, "scores.csv")
    )


def test_labels_explain_and_queue(project, revision):
    assert_same_table(printed(project, "labels"), expected(project, "labels.csv"))
    assert_same_table(printed(project, "queue", "-o", "-", "--tuning", 5, "--gate", 5), expected(project, "queue.csv"))
    released = expected(project, "explain.json")
    row = json.loads(printed(project, "explain", released["id"], "--json"))
    for field in ("score", "confidence"):
        assert row[field] == pytest.approx(released.pop(field), abs=1e-5)
    assert row.items() >= released.items()


def test_every_days_report(project, revision):
    events = expected(project, "status.json")["history"]
    for event in events:
        page = Path(printed(project, "report", "--no-open", "--date", event["date"]).strip())
        assert f"{event['action'].capitalize()}:" in page.read_text()
    assert printed(project, "report", "--no-open").strip() == str(page)


def test_serve(project):
    rows = json.loads(pd.read_csv(project.folder / "rows.csv").to_json(orient="records"))
    with serving([LABELMILL, "serve", "-c", project.path]) as server:
        reply = httpx.post(f"{server.url}/predict", json={"rows": rows}).json()
    assert reply["scores"] == pytest.approx(expected(project, "scores.csv").score.tolist(), abs=1e-5)


def test_the_next_day_trains_on_its_days_and_gold(project, monkeypatch):
    monkeypatch.setattr(fingerprints, "REVISION", "99")
    assert not (project.folder / "data").exists()
    features, votes, _ = make_rows(120, seed=3, prefix="new")
    project.write(DAYS[9], features=features, votes=votes)
    outcome = project.run(DAYS[9])
    assert outcome["auc"]["deployed"] > 0.5

    labels = expected(project, "labels.csv")
    metadata = project.repository.metadata(outcome["version"])
    assert list(map(str, metadata.trained_days)) == [*sorted(set(labels.date)), str(DAYS[9])]
    window = open_window(project.config, VALIDATE.require(project.config, DAYS[9]).result)
    gold = dict(zip(window.gold.ids().to_pylist(), window.gold.gold.tolist(), strict=True))
    assert gold.items() >= dict(labels[labels.gold][["id", "label"]].values).items() != {}.items()
    tuning = window.training.keys[window.training.gold >= 0]
    assert len(tuning) > 0
    assert np.isin(tuning, project.repository.trained_keys(outcome["version"])).all()


def test_its_votes_and_gold_follow_the_names_that_the_classes_are_given(project):
    features, votes, _ = make_rows(120, seed=3, prefix="new")
    project.write(DAYS[9], features=features, votes=votes)
    unnamed = project.window(DAYS[9])
    unnamed_votes = unnamed.rows.votes(unnamed.sources)
    project.write(DAYS[9], votes=votes.replace({0: "stays", 1: "leaves"}))
    for classes in (["stays", "leaves"], ["leaves", "pauses", "stays"]):
        project.configure(data={"classes": classes})
        assert not project.check(DAYS[9]).blocking
        window = project.window(DAYS[9])
        places = np.array([classes.index("stays"), classes.index("leaves"), -1])
        assert window.gold.gold.tolist() == places[unnamed.gold.gold].tolist() != []
        assert (window.rows.votes(window.sources) == places[unnamed_votes]).all()


def test_every_stored_label_enters_the_ledger_even_from_a_blocked_day(project):
    records = [json.loads(path.read_text()) for path in project.folder.glob("store/days/*/*/ingest.json")]
    stored = sum(sum(record["result"]["gold"].values()) for record in records)
    features, votes, _ = make_rows(120, seed=3, prefix="new")
    project.write(DAYS[9], features=features, votes=votes)
    use = project.check(DAYS[9]).gold
    assert use.total == stored == use.tuning + use.gate + use.unused.get("blocked", 0)
