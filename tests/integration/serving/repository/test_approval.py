import getpass
import json
from pathlib import Path

import pytest

import labelmill
from candidates import offer
from labelmill.steps.gate.holds import held_back
from labelmill.steps.gate.verdicts import Decision
from labelmill_serving.server.deployment import Deployment
from labelmill_serving.threshold import Target, Threshold
from synthetic import DAYS, make_rows


@pytest.fixture
def manual(trained):
    """The second day is trained, and no gate has decided on anything."""
    for path in [*trained.repository.path.glob("history*"), *trained.config.store_path.glob("days/*/*/report.json")]:
        path.unlink()
    trained.configure(gate={"promote": "manual"}, decision={"flag_rate": 0.1})
    return trained


def test_even_a_first_model_waits_and_can_be_tried_by_its_version(manual):
    outcome = manual.run(DAYS[1])
    assert (outcome["status"], outcome["reason_code"], outcome["deployed_version"]) == (
        "kept",
        "awaiting_approval",
        None,
    )
    assert "Version 2 awaits approval; nothing is deployed yet" in Path(outcome["report"]).read_text()
    assert (manual.run(DAYS[1]), manual.status()["awaiting_approval"]) == (outcome, "2")
    assert len(manual.repository.history().events) == 1

    rows = make_rows(2000, seed=7)[0]
    with pytest.raises(labelmill.InputError, match="Version 2 awaits approval: name it with --version"):
        labelmill.predict(manual.config, rows)
    assert labelmill.predict(manual.config, rows, version="2").flag.mean() == pytest.approx(0.1, abs=0.03)
    deployment = Deployment(manual.repository.path)
    deployment.refresh()
    assert (deployment.current, deployment.versions, deployment.name) == (None, ["2"], "churn")
    assert "flag" in deployment.load("2").output_names

    manual.cli("deploy", "2", "--reason", "ticket 12")
    status = manual.status()
    assert (status["deployed_version"], "awaiting_approval" in status) == ("2", False)
    assert (status["history"][-1]["by"], status["history"][-1]["comment"]) == (getpass.getuser(), "ticket 12")
    assert "Version 2 was approved; version 2 is deployed" in Path(outcome["report"]).read_text()


def test_a_waiting_day_is_promoted_once_the_gate_is_automatic(manual):
    assert manual.run(DAYS[1], "--no-promote")["reason_code"] == "no_promote"
    assert manual.run(DAYS[1])["reason_code"] == "awaiting_approval"
    manual.configure(gate={"promote": "auto"})
    assert manual.run(DAYS[1])["status"] == "promoted"
    assert manual.repository.history().awaiting is None


def test_only_a_candidate_that_passes_waits_and_pruning_spares_it(trained):
    trained.configure(gate={"promote": "manual"})
    repository = trained.repository
    template = repository.folder("2")
    verdicts = [offer(trained, template, DAYS[2 + day], better, "2")[1] for day, better in enumerate([1, 1, 0, 0])]
    assert [event.reason_code for event in verdicts] == [*["awaiting_approval"] * 2, *["worse"] * 2]
    history = repository.history()
    assert (history.deployed, history.awaiting, history.servable()) == ("2", "4", {"1", "2", "3", "4"})
    repository.deploy("3")
    repository.prune(candidates=1, deployments=1)
    assert (repository.versions(), repository.history().awaiting) == (["3", "4", "6"], "4")


def test_the_history_says_who_and_why_as_text(trained):
    trained.cli("rollback", "--by", "risk-desk", "--reason", "[red]too many\x1b[2J alerts")
    trained.cli("resume")
    rollback, resume = trained.status()["history"][-2:]
    assert (rollback["by"], resume["by"], resume["comment"]) == ("risk-desk", getpass.getuser(), None)
    shown = trained.cli("status").stdout
    assert "risk-desk" in shown
    assert "[red]too many\\x1b[2J alerts" in shown


def test_deploy_and_rollback_warn_of_a_column_that_callers_do_not_send(trained):
    path = trained.repository.folder("2") / "metadata.json"
    metadata = json.loads(path.read_text())
    path.write_text(json.dumps(metadata | {"columns": [c for c in metadata["columns"] if c["name"] != "plan"]}))
    warning = "Version 1 needs the categorical column 'plan', which callers of version 2 may not send"
    assert warning in trained.cli("rollback").stderr
    assert trained.cli("deploy", "2").stderr == ""
    assert warning in trained.cli("deploy", "1").stderr


def test_a_candidate_that_misses_a_target_that_is_met_now_is_kept(project):
    fields = {"target": Target(measure="precision", value=0.9), "value": 0.5, "date": DAYS[0], "rows": 9, "key": ""}
    met = Threshold(version="1", percentiles=[], **fields)
    missed = Threshold(version="2", percentiles=[], problem="It does not meet it.", **fields)
    passed = Decision(True, "passed", "It passed.")
    assert held_back(passed, project.config.gate, "2", missed, met, dry_run=False).code == "misses_target"
    assert held_back(passed, project.config.gate, "2", missed, missed, dry_run=False) is None
