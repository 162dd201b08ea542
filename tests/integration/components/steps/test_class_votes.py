"""Votes and gold of many classes, in each shape."""

import sqlite3

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from synthetic import CLASSES, DAYS, by_id, make_class_rows

DAY = DAYS[0]
PATH = "data/{date}/votes.csv"
FEATURES, VOTES, TRUTH = make_class_rows(120)
LONG = VOTES.melt("id", var_name="source", value_name="label").dropna()
RULES = [f"says_{name}" for name in CLASSES]


def positions(table):
    return table.set_index("id").map(lambda name: CLASSES.index(name) if name in CLASSES else -1).reset_index()


@pytest.fixture
def project(project):
    project.configure(data={"classes": CLASSES})
    project.write(DAY, features=FEATURES, votes=VOTES)
    return project


SHAPES = {
    "names": (VOTES, {}),
    "positions": (positions(VOTES), {}),
    "floats": (positions(VOTES).set_index("id").astype(float).reset_index(), {}),
    "long": (LONG.assign(label=LONG.label.str.upper()), {}),
    "export": (
        LONG.replace({"bug": "Defect"}).set_axis(["task", "WorkerId", "Answer"], axis=1),
        {"votes": {"path": PATH, "source": "WorkerId", "label": "Answer", "values": {"bug": "defect"}}},
    ),
    "from one": (
        (positions(VOTES).set_index("id") + 1).reset_index(),
        {"vote_values": {"abstain": 0} | {name: place for place, name in enumerate(CLASSES, 1)}},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_votes(project, shape):
    votes, settings = SHAPES[shape]
    project.write(DAY, votes=votes)
    project.configure(data=settings)
    assert_frame_equal(project.stored(DAY)[1], by_id(positions(VOTES)))


def test_a_hit_log_in_a_database_beside_a_file(project, monkeypatch):
    with sqlite3.connect(project.folder / "hits.db") as database:
        LONG[LONG.source.isin(RULES)][["id", "source"]].to_sql("hits", database, index=False)
    database.close()
    monkeypatch.setenv("LABELMILL_DATABASE_URL", "sqlite:///hits.db")
    project.write(DAY, votes=VOTES.drop(columns=RULES))
    hits = {"billing": "*bill*", "bug": ["says_bug"], "Login": "*login", "other": "*"}
    project.configure(data={"votes": [PATH, {"sql": "select * from hits", "source": "source", "hits": hits}]})
    assert_frame_equal(project.stored(DAY)[1], by_id(positions(VOTES)))


def test_a_score_votes_for_the_class_at_each_end(project):
    scores = [0.1, 0.5, 0.9]
    project.write(DAY, votes=pd.DataFrame({"id": ["r0", "r1", "r2"], "one": scores, "two": scores}))
    limits = {"one": {"login": 0.5}, "two": {"other": 0.2, "billing": 0.8}}
    project.configure(data={"votes": {"path": PATH, "scores": limits}})
    assert project.stored(DAY)[1].loc[["r0", "r1", "r2"]].to_dict("list") == {"one": [-1, 2, 2], "two": [3, -1, 0]}


@pytest.mark.parametrize(
    ("gold", "values"),
    [(TRUTH, None), (positions(TRUTH), None), (TRUTH.replace({"login": "auth"}), {"login": "auth"})],
    ids=["names", "positions", "own spelling"],
)
def test_gold(project, gold, values):
    project.write(DAY, gold=gold)
    project.configure(data={"gold": {"path": "data/{date}/gold.csv", "values": values}})
    rows = project.window(DAY).gold
    assert dict(zip(rows.ids().to_pylist(), rows.gold.tolist(), strict=True)) == dict(positions(TRUTH).values)


def test_gold_that_could_count_from_zero_or_as_the_votes_do_is_refused(project):
    votes, settings = SHAPES["from one"]
    project.write(DAY, votes=votes, gold=pd.DataFrame({"id": ["r0", "r1"], "label": [1, 2]}))
    project.configure(data=settings)
    assert "'1' is ambiguous" in project.refusal(DAY)


@pytest.mark.parametrize("table", ["votes", "gold"])
@pytest.mark.parametrize(("classes", "cell"), [([], 2), (CLASSES, "refund"), (CLASSES, 4)], ids=str)
def test_an_undeclared_class_names_the_key(project, table, classes, cell):
    project.configure(data={"classes": classes})
    column = "label" if table == "gold" else "rule"
    project.write(DAY, votes=pd.DataFrame({"id": ["r0", "r1"], "rule": [0, 1]}))
    project.write(DAY, **{table: pd.DataFrame({"id": ["r0", "r1", "r2"], column: [0, 1, cell]})})
    said = project.refusal(DAY)
    assert f"{table}.csv, column {column!r}, row 3" in said
    assert f"value '{cell}'" in said
    assert "data.classes" in said


def test_votes_of_one_class_are_refused_unless_the_other_rows_take_another(project):
    project.write(DAY, votes=VOTES[["id", "says_login"]])
    assert "are for one class (login)" in project.refusal(DAY)
    project.configure(data={"unvoted": "billing"})
    assert not project.check(DAY).blocking
    project.configure(data={"unvoted": "ignore"})
    project.write(DAY, votes=VOTES[["id", "says_login", "says_other"]])
    assert not project.check(DAY).blocking


@pytest.mark.parametrize(("labels", "warns"), [(["login"], True), (["login", "other"], False)])
def test_gold_of_one_class_warns(project, labels, warns):
    project.write(DAY, gold=TRUTH[TRUTH.label.isin(labels)])
    assert any("of one class" in note for note in project.check(DAY).warnings) == warns
