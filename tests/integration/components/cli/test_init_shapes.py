"""`init` writes a config under which tables of each shape give the right features and votes."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from labelmill.steps.ingest.step import ingest
from synthetic import DAYS, Project, by_id, make_rows

TODAY = dt.date.today()
FEATURES, VOTES, TRUTH = make_rows(200)
LONG = VOTES.melt("id", var_name="source", value_name="label").query("label >= 0").reset_index(drop=True)
COLUMNS = ["age", "amount", "note", "plan"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def init(project, *flags, **tables):
    for name, table in tables.items():
        path = project.folder / (name if "." in name else f"{name}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False)
    result = project.cli("init", *flags)
    assert result.exit_code == 0, result.output
    project.configure(validation={"tfdv": "skip"})
    return result.stdout


def assert_read(project, votes=VOTES, day=TODAY, columns=COLUMNS):
    features, cast = project.stored(day)
    assert list(features) == columns
    assert_frame_equal(cast, by_id(votes))


@pytest.mark.parametrize(
    "words", [("spam", "ham", ""), ("Toxic", "none", "skip"), ("urgent", "not urgent", "-1"), ("+", "-", "")], ids=str
)
@pytest.mark.parametrize("shape", ["wide", "long", "one table"])
def test_class_names_as_votes(project, words, shape):
    names = dict(zip((1, 0, -1), words, strict=True))
    votes = VOTES.rename(columns=lambda name: name if name == "id" else f"lf_{name}")
    spelled = votes.replace(names)
    tables = {
        "wide": {"rows": FEATURES, "marks": spelled},
        "long": {"rows": FEATURES, "marks": spelled.melt("id").set_axis(["task", "worker", "label"], axis=1)},
        "one table": {"rows": FEATURES.merge(spelled)},
    }
    said = init(project, **tables[shape], gold=TRUTH.replace(names))
    assert f"{words[0].lower()!r} is positive and {words[1]!r} is negative" in said
    assert project.config.data.unvoted == "ignore"
    assert_read(project, votes)
    assert project.window(TODAY).gold.gold.sum() == TRUTH.label.sum()


def export(tool):
    """Judgments, with the bookkeeping that each tool adds."""
    task, worker = LONG.id, LONG.source
    answer = LONG.label.map({1: "yes", 0: "no"})
    text = task.map(FEATURES.set_index("id").note)
    serial = LONG.index + 5000
    either = np.resize(["true", "false", "false"], len(LONG))
    columns = {
        "turk": {
            "HITId": task,
            "Title": "Is it spam?",
            "AssignmentId": serial,
            "WorkerId": worker,
            "AssignmentStatus": np.resize(["Approved", "Submitted"], len(LONG)),
            "SubmitTime": "Tue Jan 06 12:00:00 PST 2026",
            "Input.note": text,
            "Answer.comment": "fine " + serial.astype(str),
            "Answer.spam.label": answer,
        },
        "appen": {
            "_unit_id": task,
            "_created_at": "1/6/2026 12:00:00",
            "_id": serial,
            "_tainted": either,
            "_worker_id": worker,
            "is_it_spam": answer,
            "is_it_spam_gold": task.map(TRUTH.set_index("id").label.map({1: "yes", 0: "no"})),
            "note": text,
        },
        "toloka": {
            "INPUT:note": text,
            "OUTPUT:result": answer,
            "GOLDEN:result": "",
            "ASSIGNMENT:task_id": task,
            "ASSIGNMENT:assignment_id": serial,
            "ASSIGNMENT:worker_id": worker,
            "ASSIGNMENT:started": "2026-01-06T12:00:00.123",
        },
        "label studio": {
            "annotation_id": serial,
            "annotator": worker,
            "created_at": "2026-01-06T12:00:00.123Z",
            "id": task,
            "lead_time": serial / 7,
            "note": text,
            "sentiment": answer,
        },
        "no known name": {"item": task, "who": worker, "said": answer},
    }
    return pd.DataFrame(columns[tool])


@pytest.mark.parametrize("tool", ["turk", "appen", "toloka", "label studio"])
def test_a_crowd_tools_export_beside_the_features_and_alone(project, tool):
    init(project, batch=export(tool), items=FEATURES)
    assert_read(project)
    (project.folder / "items.csv").unlink()
    init(project, "--force")
    features, cast = project.stored(TODAY)
    assert [name[-4:] for name in features] == ["note"]
    assert_frame_equal(cast, by_id(VOTES[VOTES.id.isin(LONG.id)]))


def test_long_votes_whose_names_say_nothing(project):
    init(project, rows=FEATURES.rename(columns={"id": "item"}), sheet=export("no known name"))
    assert_read(project)


def test_several_tables_of_features_and_votes_but_no_held_out_or_scored_ones(project):
    said = init(
        project,
        features=FEATURES[["id", "amount", "note"]],
        customers=FEATURES[["id", "age", "plan"]][::-1],
        rules=VOTES[["id", "good", "big_spender"]],
        crowd=LONG.query("source in ('fair', 'coin')"),
        test=make_rows(50, 1, "t")[0],
        outcomes=TRUTH.rename(columns={"label": "churned"}),
        scores=TRUTH.assign(score=0.25, version=1).drop(columns="label"),
        others=make_rows(50, 1, "t")[0][["id"]].assign(height=range(50)),
    )
    assert_read(project)
    assert "Not used: others.csv, outcomes.csv, scores.csv, test.csv" in said


def test_a_dated_table_of_votes_that_some_days_lack_is_optional(project):
    tables = {f"{day}/{name}": table for day in DAYS[:2] for name, table in (("rows", FEATURES), ("votes", VOTES))}
    said = init(project, **tables, **{f"{DAYS[0]}/crowd": LONG.assign(source="ann " + LONG.source)})
    assert f"--date {DAYS[1]}" in said
    assert [len(ingest(project.config, day).result.sources) for day in DAYS[:2]] == [8, 4]


def test_a_hit_log_of_many_days_beside_dated_features(project):
    hits = []
    tables = {}
    for day in DAYS[:3]:
        tables[f"orders/{day}"] = make_rows(100, day.day, f"{day.day}-")[0]
        for rule, rows in {"velocity": [0, 1, 1], "new_device": [1, 2], "allowlist": [3]}.items():
            hits += [(f"{day.day}-{row}", rule, f"{day}T10:00:00", "high" if row else "low") for row in rows]
    said = init(project, **tables, engine=pd.DataFrame(hits, columns=["id", "rule_name", "fired_at", "severity"]))
    assert "but for allowlist" in said
    assert project.config.data.unvoted == "negative"
    cast = project.stored(DAYS[1])[1].stack()
    positive = dict.fromkeys(
        [("2-0", "velocity"), ("2-1", "velocity"), ("2-1", "new_device"), ("2-2", "new_device")], 1
    )
    assert cast[cast >= 0].to_dict() == positive | {("2-3", "allowlist"): 0}


@pytest.mark.parametrize("shape", ["own table", "long", "among the features"])
def test_a_models_probabilities_are_soft_votes_and_a_features_are_not(project, shape):
    scores = TRUTH[["id"]].assign(llm_score=0.2 + 0.6 * TRUTH.label)
    features = FEATURES.assign(credit_score=np.random.default_rng(0).random(200))
    tables = {
        "own table": {"rows": features, "llm": scores.assign(reason="It reads like " + FEATURES.note)},
        "long": {"rows": features, "llm": scores.melt("id", var_name="model", value_name="probability")},
        "among the features": {"rows": features.merge(scores)},
    }
    assert "soft votes" in init(project, **tables[shape])
    assert_read(
        project, TRUTH.rename(columns={"label": "llm_score"}), columns=["age", "amount", "credit_score", *COLUMNS[2:]]
    )
    assert ingest(project.config, TODAY).result.soft == ["llm_score"]


def test_one_table_of_many_days_with_recurring_ids(project):
    days = [make_rows(100, day.day) for day in DAYS[:3]]
    table = pd.concat(rows.merge(votes).assign(date=day) for day, (rows, votes, _) in zip(DAYS, days, strict=False))
    assert f"Next: labelmill run --date {DAYS[2]}" in init(project, export=table)
    assert (project.config.data.id, project.config.data.date) == ("id", "date")
    assert_read(project, days[1][1], DAYS[1])


def test_a_date_with_few_rows_on_each_day_does_not_split_the_table(project):
    init(project, export=FEATURES.merge(VOTES).assign(date=np.resize(DAYS[:50], 200)))
    assert project.config.data.date is None


def test_gold_of_plus_and_minus_one_is_declared(project):
    assert "'-1' is negative" in init(project, rows=FEATURES, votes=VOTES, gold=TRUTH.replace(0, -1))
    assert sorted(project.window(TODAY).gold.gold) == sorted(TRUTH.label)


def test_files_in_a_legacy_encoding_take_a_flag(project):
    table = FEATURES.merge(VOTES).assign(plan=np.resize(["Москва", "Казань"], 200))
    table.to_csv(project.folder / "export.csv", index=False, encoding="cp1251")
    assert "--encoding" in project.cli("init").stderr
    init(project, "--encoding", "cp1251")
    assert set(project.stored(TODAY)[0].plan) == {"Москва", "Казань"}


def test_a_time_of_day_is_a_feature_and_a_bare_date_is_offered_as_one(project):
    moments = pd.Timestamp("2025-03-04") + pd.to_timedelta(np.arange(200) * 37, "min")
    said = init(project, rows=FEATURES.assign(opened=moments, born=moments.date), votes=VOTES)
    assert (project.config.columns.time, project.config.columns.ignore) == (["opened"], ["born"])
    assert "move it to columns.time" in said
