"""The gate over days on which the rules change, and there is little gold or none."""

import datetime as dt
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from labelmill.store.evaluation import EVALUATE
from labelmill.store.keys import keys_of, set_aside
from synthetic import DAYS, Project

BLOC = ["bloc0", "bloc1", "bloc2"]


def rows_of(day, rows=1500):
    """Features, three rules that are 82% right, a bloc of three on a feature that is noise, and the truth."""
    random = np.random.default_rng(day.toordinal())
    signal, second, noise = random.normal(size=(3, rows))
    truth = (3 * signal + 2 * second + random.logistic(size=rows) > 0).astype(int)
    table = pd.DataFrame({"id": [f"{day}-{row}" for row in range(rows)], "signal": signal, "second": second})
    table = table.assign(noise=noise, label=truth)
    for number in range(3):
        table[f"good{number}"] = np.where(random.random(rows) < 0.82, truth, 1 - truth)
        table[f"bloc{number}"] = (noise + 0.4 * random.normal(size=rows) > 0).astype(int)
    return table


def write(project, day, sources=("good0", "good1", "good2"), table=None, features=("signal", "second", "noise")):
    table = rows_of(day) if table is None else table
    project.write(day, features=table[["id", *features]], votes=table[["id", *sources]])
    return table


def true_auc(project, version=None):
    test = rows_of(DAYS[99])
    scorer = project.repository.scorer(version or project.repository.require_deployed())
    return roc_auc_score(test.label, scorer.score(pa.table(test)))


def first_screen(outcome):
    page = Path(outcome["report"]).read_text()
    return page[page.index('<section id="summary">') : page.index('<section id="models">')]


def answer(project, day, table, *options):
    """Label the queue's rows truly, keep only id and label, and add them to a day's gold."""
    form = project.folder / "queue.csv"
    form.unlink(missing_ok=True)
    assert project.cli("queue", "-o", form, *options).exit_code == 0
    asked = pd.read_csv(form)[["id"]].merge(table[["id", "label"]])
    gold = project.file(day, "gold.csv")
    asked.to_csv(gold, index=False, mode="a", header=not gold.exists())
    return asked


@pytest.fixture(scope="module")
def sound_folder(shared):
    def build(folder):
        project = Project.create(folder / "project", train={"baselines": []}, data={"window_days": 4})
        write(project, DAYS[0])
        project.run(DAYS[0])

    return shared("sound", build) / "project"


@pytest.fixture
def sound(sound_folder, tmp_path):
    """A project whose first model learned from the three good rules."""
    return Project(shutil.copytree(sound_folder, tmp_path / "project"))


@pytest.fixture(scope="module")
def outvoted_folder(shared, sound_folder):
    def build(folder):
        project = Project(shutil.copytree(sound_folder, folder / "project"))
        outcomes = []
        for day in DAYS[1:5]:
            write(project, day, ["good0", "good1", "good2", *BLOC])
            outcomes.append(project.run(day))
        (folder / "outcomes.json").write_text(json.dumps(outcomes))

    return shared("outvoted", build)


@pytest.fixture
def outvoted(outvoted_folder, tmp_path):
    """The same project, once the bloc has voted for a whole window."""
    project = Project(shutil.copytree(outvoted_folder / "project", tmp_path / "project"))
    project.outcome = json.loads((outvoted_folder / "outcomes.json").read_text())[-1]
    project.rows = pd.concat(map(rows_of, DAYS[:5]))
    return project


def test_a_bloc_that_outvotes_the_good_rules_is_held_for_review_by_name(outvoted):
    outcome = outvoted.outcome
    assert true_auc(outvoted, outcome["version"]) < 0.7 < 0.93 < true_auc(outvoted)
    assert (outcome["status"], outcome["reason_code"]) == ("kept", "needs_review")
    assert "'bloc0', 'bloc1', 'bloc2' (new)" in outcome["reason"]
    assert "labelmill queue" in first_screen(outcome)
    assert "good" not in first_screen(outcome)


def test_the_queue_settles_a_review_with_a_few_rows_that_no_model_trained_on(outvoted):
    asked = answer(outvoted, DAYS[4], outvoted.rows)
    assert 20 <= len(asked) <= 50
    assert set_aside(keys_of(pa.array(asked.id))).all()
    outcome = outvoted.run(DAYS[4])
    assert outcome["metric"] == "gold_auc"
    assert outcome["reason_code"] in ("worse", "below_min_auc")
    assert (outcome["gold"]["arrived"], outcome["gold"]["gate"]) == (len(asked), len(asked))


def test_explain_and_labels_do_not_speak_for_a_rejected_candidate(outvoted, tmp_path):
    deployed = outvoted.repository.require_deployed()
    row = outvoted.rows.iloc[-1:]
    shown = json.loads(outvoted.cli("explain", row.id.item(), "--json").stdout)
    served = outvoted.repository.scorer(deployed).score(pa.table(row)).item()
    assert (shown["version"], shown["score"]) == (deployed, pytest.approx(served))
    dated = json.loads(outvoted.cli("explain", row.id.item(), "--json", "--date", DAYS[4]).stdout)
    assert dated["version"] == outvoted.outcome["version"]
    assert dated["score"] != pytest.approx(served, abs=0.01)

    assert f"from version {deployed}" in outvoted.cli("labels", "-o", tmp_path / "labels.csv").stderr
    labels = pd.read_csv(tmp_path / "labels.csv").merge(outvoted.rows, on="id")
    assert (labels.label_x == labels.label_y).mean() > 0.85


@pytest.mark.parametrize("day", DAYS[:2], ids=["the same rows", "the next day's rows"])
def test_an_undeclared_edit_does_not_flatter_the_candidate(sound, day):
    sound.configure(data={"window_days": 1})
    table = rows_of(day)
    random = np.random.default_rng(0)
    for name in ("good0", "good1"):  # each with its own noise, or they would be copies with one weight
        table[name] = (table.signal + 4 * table.second + 1.5 * random.normal(size=len(table)) > 0).astype(int)
    write(sound, day, table=table)
    outcome = sound.run(day)
    assert outcome["auc"]["student"] > outcome["auc"]["deployed"] + 0.02
    assert true_auc(sound, outcome["version"]) < true_auc(sound, "1") - 0.015
    assert outcome["reason_code"] == "needs_review"
    assert ("'good0', 'good1' (edited)" in outcome["reason"]) == (day == DAYS[0])


def test_drifting_rows_are_not_taken_for_changed_rules(sound):
    table = rows_of(DAYS[1], rows=5000)
    write(sound, DAYS[1], table=table[table.signal + table.second > 0.8])
    outcome = sound.run(DAYS[1])
    evidence = EVALUATE.require(sound.config, DAYS[1]).result.votes
    assert (evidence.changes, evidence.fixed) == ([], [])
    assert outcome["reason_code"] != "needs_review"


def test_an_inverted_first_day_is_replaced_once_it_is_excluded(project):
    project.configure(train={"baselines": []})
    table = rows_of(DAYS[0])
    write(project, DAYS[0], table=table.assign(**{f"good{n}": 1 - table[f"good{n}"] for n in range(3)}))
    project.run(DAYS[0])
    write(project, DAYS[1])
    outcome = project.run(DAYS[1], status=3)
    assert f"labelmill exclude --date {DAYS[0]}" in outcome["reason"]
    assert "Version 1 was trained on it" in project.cli("exclude", "--date", DAYS[0]).stdout
    assert project.run(DAYS[1])["status"] == "promoted"
    assert true_auc(project, "1") < 0.1 < 0.93 < true_auc(project)


@pytest.fixture(scope="module")
def weak_folder(shared):
    def build(folder):
        project = Project.create(folder / "project", train={"baselines": []}, data={"window_days": 4})
        table = rows_of(DAYS[0], rows=600)
        aside = table[set_aside(keys_of(pa.array(table.id)))]
        table["weak"] = (table.noise + 0.6 * table.second > 0).astype(int)
        write(project, DAYS[0], ["weak"], table)
        project.write(DAYS[0], gold=aside[["id", "label"]][:37])
        assert project.run(DAYS[0])["reason"].startswith("This is the first model, with gold_auc")

    return shared("weak", build) / "project"


@pytest.fixture
def weak(weak_folder, tmp_path):
    """A project whose poor first model was judged on 37 gold rows."""
    project = Project(shutil.copytree(weak_folder, tmp_path / "project"))
    shutil.rmtree(project.folder / "data")
    return project


def test_gold_of_199_days_ago_lets_a_better_model_through(weak):
    later = DAYS[0] + dt.timedelta(199)
    write(weak, later)
    outcome = weak.run(later)
    assert (outcome["status"], outcome["metric"]) == ("promoted", "gold_auc")
    assert EVALUATE.require(weak.config, later).result.rows == 37


def test_without_that_gold_the_way_out_is_named_and_so_is_a_column_that_has_gone(weak):
    shutil.rmtree(weak.config.store_path / "gold")
    shutil.rmtree(weak.config.store_path / "days")
    write(weak, DAYS[50])
    outcome = weak.run(DAYS[50])
    assert outcome["reason_code"] == "proxy_against_gold"
    assert f"labelmill deploy {outcome['version']}" in outcome["reason"]

    write(weak, DAYS[51], features=["signal", "second"])
    weak.run(DAYS[51], status=3)
    weak.cli("accept", "--date", DAYS[51])
    outcome = weak.run(DAYS[51])
    assert outcome["reason_code"] == "column_gone"
    assert "Version 1 needs the column 'noise'" in outcome["reason"]
    assert f"labelmill deploy {outcome['version']}" in first_screen(outcome)


def test_a_first_model_at_chance_says_so_on_the_first_screen(sound, tmp_path):
    project = Project.create(tmp_path / "other", train={"baselines": []})
    write(project, DAYS[0], features=["noise"])
    outcome = project.run(DAYS[0])
    assert "no better than chance" in outcome["reason"]
    assert "Do not rely on this model yet" in first_screen(outcome)
    assert "chance" not in first_screen(sound.run(DAYS[0]))


def test_a_sound_rule_that_the_others_dispute_gets_labels_and_no_order(project):
    """It finds the positives that the others call negative."""
    project.configure(train={"baselines": []})
    table = rows_of(DAYS[0])
    table["lone"] = np.where((table.signal < -0.5) & (table.index % 3 == 0), 1, -1)
    table.loc[table.lone == 1, "label"] = 1
    write(project, DAYS[0], ["good0", "good1", "good2", "lone"], table)
    outcome = project.run(DAYS[0])
    assert "labelmill queue --rule lone" in first_screen(outcome)
    assert not re.search("Swap|Drop|Retire", first_screen(outcome))
    rules = pd.read_csv(Path(outcome["report"]).with_name("rules.csv"), index_col="name")
    assert rules.estimated_accuracy.isna().to_dict() == {"good0": False, "good1": False, "good2": False, "lone": True}

    assert "Did you mean 'lone'" in project.cli("queue", "--rule", "lome", "-o", "-").stderr
    asked = answer(project, DAYS[0], table, "--rule", "lone")
    assert set(asked.id) < set(table.id[table.lone == 1])
    outcome = project.run(DAYS[0])
    assert (outcome["gold"]["rules"], outcome["gold"]["gate"], outcome["metric"]) == (50, 0, "proxy_auc")
    rules = pd.read_csv(Path(outcome["report"]).with_name("rules.csv"), index_col="name")
    assert rules.gold_accuracy.dropna().to_dict() == {"lone": 1}
    assert rules["flags"].isna().all()


@pytest.mark.parametrize("same_rows", [True, False])
def test_with_a_window_of_one_day_the_queues_labels_train_and_are_not_asked_for_again(sound, same_rows):
    sound.configure(data={"window_days": 1})
    table = rows_of(DAYS[0])
    form = sound.folder / "form.csv"
    assert f"save it as data/{DAYS[0]}/gold" in sound.cli("queue", "-o", form).stderr
    asked = pd.read_csv(form).drop(columns="label").merge(table[["id", "label"]])
    sound.write(DAYS[1], gold=asked)
    write(sound, DAYS[1], table=table if same_rows else None)
    outcome = sound.run(DAYS[1])
    assert (outcome["gold"]["tuning"], outcome["gold"]["gate"], outcome["metric"]) == (100, 100, "gold_auc")
    assert sound.repository.metadata(outcome["version"]).calibrated
    again = sound.cli("queue", "-o", "-").stdout
    assert len(again.splitlines()) > 100
    assert not any(f"{row}," in again for row in asked.id)
