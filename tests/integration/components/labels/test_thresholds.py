import io
import json
import shutil
from pathlib import Path

import httpx
import pandas as pd
import pyarrow as pa
import pytest

import labelmill
from labelmill.labels.thresholds import thresholds_for
from many_classes import NAMES, UNVOTED, rows_of
from services import serving, wait_for
from synthetic import DAYS, LABELMILL, Project, make_rows

FEATURES, _, TRUTH = make_rows(5000, seed=7)


def decide(project, **decision):
    """Set the target, and run the last day's gate again."""
    project.configure(decision=dict.fromkeys(["flag_rate", "precision", "recall", "class"]) | decision)
    result = project.cli("promote", "--date", DAYS[1], "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def scored(project, rows=FEATURES, version=None):
    return labelmill.predict(project.config, rows, version=version)


def test_the_rate_holds_on_new_rows_across_a_rollback(trained):
    outcome = decide(trained, flag_rate=0.1)
    assert (outcome["status"], outcome["threshold"]["version"], outcome["threshold"]["rows"]) == ("promoted", "2", 3000)
    before = scored(trained)
    assert list(before) == ["id", "score", "version", "flag", "percentile"]
    assert before.flag.equals(before.score >= outcome["threshold"]["value"])
    assert (before.percentile - 100 * before.score.rank(pct=True)).abs().max() < 3

    assert "Version 1 flags scores from" in trained.cli("rollback").stdout
    after = scored(trained)
    assert set(after.version) == {"1"}
    assert [before.flag.mean(), after.flag.mean()] == pytest.approx([0.1, 0.1], abs=0.02)
    assert abs((after.score >= outcome["threshold"]["value"]).mean() - 0.1) > 0.05  # one threshold would not do


def test_a_kept_model_follows_the_latest_rows_and_a_backfill_does_not_take_it_back(trained):
    first = decide(trained, flag_rate=0.1)["threshold"]
    features, votes, _ = make_rows(1200, seed=3, prefix="later")
    trained.write(DAYS[2], features=features.assign(amount=features.amount + 15), votes=votes)
    trained.check(DAYS[2])
    trained.cli("promote", "--date", DAYS[1])
    second = trained.status()["threshold"]
    assert (second["version"], second["date"], second["rows"]) == ("2", str(DAYS[2]), 1200)
    assert second["value"] > first["value"]
    assert scored(trained, FEATURES.assign(amount=FEATURES.amount + 15)).flag.mean() == pytest.approx(0.1, abs=0.025)

    before = trained.snapshot()
    trained.cli("promote", "--date", DAYS[1])
    assert trained.snapshot() == before
    trained.cli("exclude", "--date", DAYS[2])
    assert decide(trained, flag_rate=0.1)["threshold"] == first


@pytest.mark.parametrize(("shift", "rows"), [(0, 3300), (30, 300)])
def test_a_small_day_borrows_earlier_rows_only_if_they_are_like_its_own(trained, shift, rows):
    features, votes, _ = make_rows(300, seed=3, prefix="later")
    trained.write(DAYS[2], features=features.assign(amount=features.amount + shift), votes=votes)
    trained.check(DAYS[2])
    assert decide(trained, flag_rate=0.1)["threshold"]["rows"] == rows
    flags = scored(trained, FEATURES.assign(amount=FEATURES.amount + shift)).flag
    assert flags.mean() == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_a_target_on_gold_is_met_and_carries_its_counts(trained, measure):
    outcome = decide(trained, **{measure: 0.85})
    share = outcome["threshold"][measure]
    assert share["low"] < 0.85 <= share["value"] == share["hits"] / share["rows"] < 0.86 < share["high"]
    gate_labels = trained.window(DAYS[1]).gate_labels.label
    assert outcome["threshold"]["recall"]["rows"] == gate_labels.sum()  # no label that it trained on
    flag = scored(trained).flag
    on_new_rows = TRUTH.label[flag].mean() if measure == "precision" else flag[TRUTH.label == 1].mean()
    assert on_new_rows == pytest.approx(0.85, abs=0.05)
    counts = f"({share['hits']} of {share['rows']}, 90% interval"
    assert counts in trained.cli("status").stdout
    assert counts in Path(outcome["report"]).read_text()


def test_without_gold_the_rate_in_service_goes_on_or_there_is_no_flag(trained):
    trained.cli("exclude", "--date", DAYS[1])  # the day that brought the gold
    trained.configure(decision={"precision": 0.9})
    result = trained.cli("predict", trained.file(DAYS[0], "features.csv"), "-o", "-")
    assert list(pd.read_csv(io.StringIO(result.stdout))) == ["id", "score", "version", "percentile"]
    assert "gives no flag: a precision of 90% needs a sample of gold" in result.stderr

    trained.configure(decision={"precision": None, "flag_rate": 0.2})
    trained.cli("rollback")
    trained.configure(decision={"precision": 0.9, "flag_rate": None})
    assert "keeps the flag rate of 20.00%" in trained.cli("deploy", "2").stderr
    assert scored(trained).flag.mean() == pytest.approx(0.2, abs=0.07)


def test_tied_scores_are_named(trained):
    features, votes, _ = make_rows(1200, seed=3, prefix="later")
    trained.write(DAYS[2], features=features.assign(amount=100.5, age=40, note="thanks a lot"), votes=votes)
    trained.check(DAYS[2])
    trained.configure(decision={"flag_rate": 0.02})
    threshold = thresholds_for(trained.config, ["2"])["2"]
    assert (threshold.flag_rate, "tied too often" in threshold.problem) == (0, True)


def test_a_trial_changes_no_threshold_and_removing_the_key_ends_the_flag(trained):
    first = decide(trained, flag_rate=0.1)["threshold"]
    trained.configure(decision={"flag_rate": 0.5})
    assert trained.run(DAYS[1], "--no-promote")["threshold"] == first
    assert decide(trained)["threshold"] is None
    assert (list(scored(trained)), trained.repository.history().thresholds) == (["id", "score", "version"], {})


def test_many_classes_flag_one_class_or_the_surest_labels(four_classes, tmp_path):
    project = Project(shutil.copytree(four_classes.folder, tmp_path / "project"))
    features, _, truth = rows_of(DAYS[9], 3000)
    value = decide(project, **{"flag_rate": 0.1, "class": NAMES[1]})["threshold"]["value"]
    found = scored(project, features)
    assert found.flag.equals(found[f"score_{NAMES[1]}"] >= value)
    assert found.flag.mean() == pytest.approx(0.1, abs=0.025)
    assert (truth.label[found.flag] == NAMES[1]).mean() > 0.85

    decide(project, precision=0.9)
    found = scored(project, features)
    assert 0.2 < found.flag.mean() < 0.9
    assert (found.label == truth.label)[found.flag].mean() == pytest.approx(0.9, abs=0.05)
    assert "and there are 0" in decide(project, **{"recall": 0.9, "class": UNVOTED})["warnings"][0]


def test_a_server_takes_each_threshold_with_its_version(trained):
    rows = FEATURES[:50].drop(columns="id")
    body = {"rows": pa.Table.from_pandas(rows).to_pylist()}
    with serving([LABELMILL, "serve", "--repository", trained.repository.path]) as server:

        def reply():
            return httpx.post(f"{server.url}/predict", json=body).raise_for_status().json()

        assert set(reply()) == {"version", "scores"}
        decide(trained, flag_rate=0.3)
        for version in "21":
            answer = wait_for(lambda: (found := reply())["version"] == version and "flag" in found and found)  # noqa: B023
            expected = scored(trained, rows)
            assert answer["flag"] == expected.flag.tolist()
            assert answer["percentile"] == pytest.approx(expected.percentile.tolist(), abs=0.011)
            trained.cli("rollback")
        second = httpx.get(f"{server.url}/v2/models/churn/versions/2").json()
    assert {"name": "flag", "datatype": "BOOL", "shape": [-1]} in second["outputs"]
    assert float(second["parameters"]["threshold"]) == trained.repository.history().thresholds["2"].value


@pytest.mark.parametrize(
    ("decision", "words"),
    [
        ({"flag_rate": 2}, "such as 0.02 for 2%"),
        ({"flag_rate": "2%"}, "such as 0.02 for 2%"),
        ({"flag_rate": 0.02, "recall": 0.9}, "Keep one"),
        ({"flagrate": 0.02}, "Did you mean 'flag_rate'"),
        ({"recall": 0.9, "class": "fraud"}, "the second in data.classes is flagged"),
    ],
)
def test_a_mistaken_target_is_refused(project, decision, words):
    project.configure(decision=decision)
    result = project.cli("status")
    assert (result.exit_code, words in result.stderr) == (2, True), result.output
