import json
import subprocess

import numpy as np
import pyarrow as pa
import pytest

from labelmill.steps.gate import promotion
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import open_window
from labelmill_models import CVL
from synthetic import DAYS, LABELMILL, make_rows


def test_a_first_model_is_deployed_on_a_proxy_and_then_beaten_on_gold(trained):
    first, second = trained.outcomes
    assert (first["status"], first["metric"], first["auc"]["deployed"]) == ("promoted", "proxy_auc", None)
    assert any("No gold" in warning for warning in first["warnings"])
    assert (second["status"], second["metric"], second["deployed_version"]) == ("promoted", "gold_auc", "2")
    assert second["auc"]["student"] > max(second["auc"]["deployed"], 0.85)
    assert min(second["auc"][name] for name in ("sdm", "cvl", "vote")) > 0.8
    weights = {name: source["weight"] for name, source in second["sources"].items()}
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["good"] > weights["fair"] > 3 * weights["coin"]
    assert second["sources"]["good"]["coverage"] == pytest.approx(0.7, abs=0.03)
    assert second["device"].startswith(("CPU", "GPU"))


def test_a_rerun_changes_nothing_and_prints_only_json(trained):
    before = trained.snapshot()
    command = [LABELMILL, "run", "--date", str(DAYS[1]), "--json"]
    done = subprocess.run(command, cwd=trained.folder, capture_output=True, text=True, check=True)
    paths = {"model": None, "report": None}
    assert json.loads(done.stdout) | paths == trained.outcomes[1] | paths
    assert trained.run(DAYS[0])["deployed_version"] == "2"
    assert trained.snapshot() == before


def test_nothing_set_aside_is_trained_on(trained):
    window = open_window(trained.config, VALIDATE.require(trained.config, DAYS[1]).result)
    keys = trained.repository.trained_keys("2")
    assert len(keys) == trained.repository.metadata("2").trained_rows == len(window.training)
    assert not any(np.isin(rows.keys, keys).any() for rows in window.for_the_gate.values())


def test_rows_set_aside_cannot_change_the_model(trained):
    window = open_window(trained.config, VALIDATE.require(trained.config, DAYS[1]).result)
    aside = window.for_the_gate["proxy_auc"].ids().to_pylist()
    features, votes, truth = trained.write_day(DAYS[1], rows=3000, gold=1500)
    changed = features.id.isin(aside)
    features.loc[changed, ["amount", "plan"]] = [555.0, "leak"]
    votes.loc[changed, "coin"] = 1
    truth.loc[changed, "label"] = 1 - truth.label[changed]
    trained.write(DAYS[1], features=features.sample(frac=1, random_state=0).iloc[:, ::-1], votes=votes.iloc[::-1, ::-1])
    trained.write(DAYS[1], gold=truth[:1500])
    trained.configure(train={"baselines": []})
    assert trained.run(DAYS[1])["version"] == "3"
    rows = pa.table(make_rows(200, seed=9)[0])
    assert np.array_equal(*(trained.repository.scorer(version).score(rows) for version in "23"))


def test_rollback_holds_promotion_until_resume(trained):
    assert trained.cli("rollback").exit_code == 0
    assert (trained.status()["deployed_version"], trained.status()["held"]) == ("1", True)
    assert trained.cli("rollback").exit_code == 2
    trained.configure(train={"baselines": []})
    trained.write_day(DAYS[2], rows=500, gold=200)
    assert trained.run(DAYS[2])["reason_code"] == "held"
    assert trained.cli("resume").exit_code == 0
    assert trained.run(DAYS[2], "--no-promote")["reason_code"] == "no_promote"
    assert trained.run(DAYS[2])["deployed_version"] == "3"
    assert trained.cli("deploy", "2").exit_code == 0
    assert trained.cli("deploy", "9").exit_code == 2
    actions = [event["action"] for event in trained.status()["history"]]
    assert actions == ["promoted", "promoted", "rollback", "kept", "resume", "kept", "promoted", "deploy"]


def test_a_failed_baseline_and_a_deployment_meanwhile_do_not_stop_the_day(trained, monkeypatch):
    def evaluate_then_interfere(config, date, quiet):
        output = evaluate(config, date, quiet)
        config.repository.deploy("1")
        return output

    def fail(*arguments):
        raise FloatingPointError("diverged")

    evaluate = promotion.evaluate
    monkeypatch.setattr(promotion, "evaluate", evaluate_then_interfere)
    monkeypatch.setattr(CVL, "_fit", fail)
    trained.configure(train={"baselines": ["cvl"]})
    trained.write_day(DAYS[2], rows=300)
    outcome = trained.run(DAYS[2])
    assert (outcome["status"], outcome["auc"]["cvl"]) == ("promoted", None)
    assert "against version 1's" in outcome["reason"]
    assert any("diverged" in warning for warning in outcome["warnings"])


def test_an_old_model_is_called_stale(trained):
    trained.write_day(DAYS[20])[0].drop(columns="age").to_csv(trained.file(DAYS[20], "features.csv"), index=False)
    assert "19 days old" in trained.run(DAYS[20], status=3)["warnings"][0]


def test_a_step_out_of_order_says_what_to_run(project):
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    result = project.cli("distill", "--date", DAYS[0])
    assert (result.exit_code, "labelmill train sdm" in result.stderr) == (2, True)
