"""A project of many classes, from the gate to the commands and the report."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import confusion_matrix, roc_auc_score
from typer.testing import CliRunner

from labelmill.cli import app
from labelmill.store.evaluation import EVALUATE
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import open_window
from many_classes import NAMES, RARE, UNVOTED, rows_of, write_day
from synthetic import DAYS, Project

CLASSES = [*NAMES, UNVOTED]
PAGE = Path(__file__).parents[3] / "docs" / "classes.md"


@pytest.fixture
def copied(four_classes, tmp_path):
    return Project(shutil.copytree(four_classes.folder, tmp_path / "project"))


def predicted(project, day, output, *flags):
    assert project.cli("predict", project.file(day, "features.csv"), "-o", output, *flags).exit_code == 0
    return pd.read_parquet(output).set_index("id")


def gate_gold(project, day):
    """The true class of each gold row that the gate judged the day on."""
    rows = open_window(project.config, VALIDATE.require(project.config, day).result).for_the_gate["gold_auc"]
    rows = rows.where(np.load(EVALUATE.require(project.config, day).folder / "scores.npz")["usable"])
    return rows_of(DAYS[1], 2000)[2].set_index("id").label[rows.ids().to_pylist()]


def macro_auc(gold, scores, classes):
    return np.mean([roc_auc_score(gold == name, scores.loc[gold.index, f"score_{name}"]) for name in classes])


def test_predict_gives_the_label_and_each_classs_score(four_classes, tmp_path):
    scores = predicted(four_classes, DAYS[1], tmp_path / "scores.parquet")
    by_class = [f"score_{name}" for name in CLASSES]
    assert list(scores) == ["score", "version", "label", *by_class]
    assert ("score_" + scores.label == scores[by_class].idxmax(axis=1)).all()
    assert (scores.score == scores[by_class].max(axis=1)).all()
    assert scores[by_class].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)
    assert (scores.label == rows_of(DAYS[1], 2000)[2].set_index("id").label).mean() > 0.7

    text = four_classes.cli("predict", four_classes.file(DAYS[1], "features.csv"), "-o", "-").stdout
    assert set(pd.read_csv(io.StringIO(text)).label) <= {*CLASSES, "'=1+1"} - {"=1+1"}


def test_the_gate_averages_over_the_classes_that_have_gold(four_classes, tmp_path):
    outcome = four_classes.outcomes[1]
    assert (outcome["status"], outcome["metric"]) == ("promoted", "gold_auc")
    assert outcome["unjudged_classes"] == [RARE, UNVOTED]
    assert f"fewer than 10 gold labels: {RARE!r}, {UNVOTED!r}" in outcome["reason"]
    gold = gate_gold(four_classes, DAYS[1])
    assert 0 < (gold == RARE).sum() <= 3
    for model, version in {"deployed": "1", "student": "2"}.items():
        scores = predicted(four_classes, DAYS[1], tmp_path / "scores.parquet", "--version", version)
        assert outcome["auc"][model] == pytest.approx(macro_auc(gold, scores, NAMES[:3]), abs=1e-4)
    assert EVALUATE.require(four_classes.config, DAYS[1]).result.votes_on_unjudged.today.lead > -0.05


def test_a_deployed_model_with_other_classes_is_compared_by_name(copied, tmp_path):
    copied.configure(data={"classes": ["new", "sums", *NAMES[1::-1], RARE], "renamed": {"=1+1": "sums"}})
    write_day(copied, DAYS[2], rows=100)
    before = predicted(copied, DAYS[1], tmp_path / "scores.parquet")
    assert "data.classes has changed" in copied.cli("status").stdout
    outcome = copied.run(DAYS[2], "--no-promote")
    assert "'new' added; 'legal' removed; '=1+1' renamed to 'sums'" in outcome["reason"]
    assert "compared on the 4 they share" in outcome["reason"]
    gold = gate_gold(copied, DAYS[2])
    assert outcome["auc"]["deployed"] == pytest.approx(macro_auc(gold, before, NAMES[:3]), abs=1e-4)
    on_votes = EVALUATE.require(copied.config, DAYS[2]).result.votes_on_unjudged
    assert on_votes.changes == []
    assert min(min(judge.ours, judge.theirs) for judge in [on_votes.today, *on_votes.fixed]) > 0.7
    assert Path(outcome["report"]).is_file()


def test_labels_explain_and_status_show_names(four_classes, tmp_path):
    _, votes, truth = (table.set_index("id") for table in rows_of(DAYS[1], 2000))
    assert four_classes.cli("labels", "-o", tmp_path / "labels.parquet").exit_code == 0
    labels = pd.read_parquet(tmp_path / "labels.parquet").set_index("id").loc[truth.index]
    right = labels.label == truth.label
    assert right[labels.gold].all()
    plain = votes.mode(axis=1)[0].fillna(NAMES[0])
    assert right[~labels.gold].mean() > (plain == truth.label)[~labels.gold].mean() + 0.05

    cast = votes.dropna(subset=["good", "fair"]).query("good != fair").iloc[-1].dropna()
    row = json.loads(four_classes.cli("explain", cast.name, "--json").stdout)
    scores = predicted(four_classes, DAYS[1], tmp_path / "scores.parquet").loc[cast.name]
    assert {vote["source"]: vote["vote"] for vote in row["votes"]} == cast.to_dict()
    assert (row["label"], row["predicted"]) == (labels.label[cast.name], scores.label)
    assert row["class_scores"] == pytest.approx({name: scores[f"score_{name}"] for name in CLASSES}, abs=1e-5)
    assert f"is {row['label']}, with" in four_classes.cli("explain", cast.name).stdout
    assert four_classes.status()["classes"] == CLASSES


def test_the_queue_takes_names_back(copied, tmp_path):
    result = copied.cli("queue", "-o", tmp_path / "queue.csv", "--tuning", 20, "--gate", 20)
    assert UNVOTED in result.stderr
    queue = pd.read_csv(tmp_path / "queue.csv")
    truth = pd.concat([rows_of(DAYS[0], 100)[2], rows_of(DAYS[1], 2000)[2]]).set_index("id").label
    write_day(copied, DAYS[2], rows=100)
    copied.write(DAYS[2], gold=queue.assign(label=truth[queue.id].to_numpy()))
    gold = copied.window(DAYS[2]).gold
    stored = pd.Series(np.array(CLASSES)[gold.gold], gold.ids().to_pylist())
    assert (len(queue), stored[queue.id].tolist()) == (40, truth[queue.id].tolist())


def test_the_report_has_each_class_as_text(four_classes, page, tmp_path):
    report = Path(four_classes.outcomes[1]["report"])
    page.goto(report.as_uri())
    assert (page.locator("img").count(), page.title() != "1") == (0, True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#class-table td b").all_inner_texts() == CLASSES
    assert page.inner_text("#unvoted").endswith(f": {UNVOTED}.")
    assert f"No rule votes for '{UNVOTED}'" in page.inner_text("#summary")

    gold = gate_gold(four_classes, DAYS[1])
    labels = predicted(four_classes, DAYS[1], tmp_path / "scores.parquet").label[gold.index]
    counts = confusion_matrix(gold, labels, labels=CLASSES)
    assert page.locator("#confusion .count").all_text_contents() == [str(count) for count in counts[counts > 0]]
    table = pd.read_csv(report.with_name("classes.csv"))
    assert table["class"].tolist() == [name.replace("=1+1", "'=1+1") for name in CLASSES]
    assert (table.rules.tolist(), table.judged.tolist()) == ([3, 3, 3, 3, 0], [True] * 3 + [False] * 2)
    assert table.recall[:4].tolist() == pytest.approx(counts.diagonal()[:4] / counts.sum(axis=1)[:4])
    assert table.precision[:3].tolist() == pytest.approx(counts.diagonal()[:3] / counts.sum(axis=0)[:3])


def test_the_manuals_example(tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL))
    quick = {"validation": {"tfdv": "skip"}, "train": {"baselines": []}}
    monkeypatch.chdir(tmp_path)
    Path("make_tickets.py").write_text(blocks["python"])
    Path("labelmill.yaml").write_text(blocks["yaml"] + yaml.safe_dump(quick))
    for program, *arguments in map(shlex.split, blocks["sh"].splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        else:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert (result.exit_code, "could not be written" in result.output) == (0, False), result.output
    shown = pd.read_csv(io.StringIO(blocks["csv"]))
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv")[list(shown)], shown)
