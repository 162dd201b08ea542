"""The config's rules over several days, up to validation."""

import shutil

import numpy as np
import pandas as pd
import pytest

from labelmill.pipeline.day import catch_up
from labelmill.steps.ingest.step import missing_inputs
from labelmill.store import pruning
from labelmill.store.day import INGEST
from labelmill.store.slots import day_folder
from labelmill.store.window import open_window
from labelmill_serving import InputError
from synthetic import DAYS, make_rows

ANGRY = {"name": "angry", "column": "note", "words": ["refund"], "vote": 1}
SMALL = {"name": "small", "where": "amount < 90", "vote": 0}
LOGGED = """
def old(row):
    with open("calls.txt", "a") as calls:
        print(row.id, file=calls)
    return 0 if row.age > %d else None
"""


def write(project, days, rows=60, **columns):
    """Returns all the days' features, by id."""
    tables = []
    for day in days:
        features, _, truth = make_rows(rows, seed=day.toordinal(), prefix=f"{day:%m%d}-")
        tables.append(features.assign(left=truth["label"], **columns))
        project.write(day, features=tables[-1])
    return pd.concat(tables).set_index("id")


def fired(window, rule):
    """Each id's vote, where it has one."""
    votes = pd.Series(window.rows.votes([rule])[:, 0], window.rows.ids().to_pylist())
    return votes[votes >= 0].to_dict()


def expected(rows, vote):
    assert rows.any()
    return dict.fromkeys(rows.index[rows], vote)


def lose_files(project, days):
    for day in days:
        shutil.rmtree(project.folder / "data" / str(day))


@pytest.fixture
def ruled(project):
    project.configure(data={"votes": None, "gold": None}, rules=[ANGRY, SMALL], columns={"ignore": ["left"]})
    return project


def test_an_edit_applies_to_the_whole_window_without_its_files(ruled):
    rows = write(ruled, DAYS[:3])
    assert missing_inputs(ruled.config, DAYS[0]) == []
    before = [ruled.check(day) for day in DAYS[:3]][-1]
    lose_files(ruled, DAYS[:2])

    left = {"name": "left", "where": '"left" = 1', "vote": "positive"}
    ruled.configure(rules=[SMALL | {"where": "amount < 110"}, left])
    after = ruled.check(DAYS[2])
    window = open_window(ruled.config, after)
    assert window.sources == ["left", "small"]
    assert fired(window, "small") == expected(rows.amount < 110, 0)
    assert fired(window, "left") == expected(rows.left == 1, 1)
    assert (after.warnings, "left" in after.kinds) == (before.warnings, False)
    # A run that began before the edit still reads its own votes, and undoing the edit redoes nothing.
    assert fired(open_window(ruled.config, before), "small") == expected(rows.amount < 90, 0)
    ruled.configure(rules=[ANGRY, SMALL])
    assert ruled.check(DAYS[2]).data_key == before.data_key != after.data_key


def test_only_a_changed_rule_is_run_again(ruled):
    rows = write(ruled, DAYS[:3])
    calls = ruled.folder / "calls.txt"
    (ruled.folder / "lfs.py").write_text(LOGGED % 45)
    ruled.configure(rules=[ANGRY, {"python": "lfs.py:old"}])
    for day in DAYS[:2]:
        ruled.check(day)
    ruled.configure(rules=[SMALL, ANGRY, {"python": "lfs.py:old"}])
    ruled.check(DAYS[2])
    assert sorted(calls.read_text().split()) == sorted(rows.index)

    (ruled.folder / "lfs.py").write_text(LOGGED % 35)
    assert fired(ruled.window(DAYS[2]), "old") == expected(rows.age > 35, 0)


def test_a_column_that_an_old_day_lacks_abstains_there(ruled):
    write(ruled, DAYS[:2])
    rows = write(ruled, DAYS[2:3], shop="Oslo")
    (ruled.folder / "lfs.py").write_text("def north(row):\n    return 0 if row.shop == 'Oslo' else None")
    ruled.configure(rules=[ANGRY, SMALL, {"python": "lfs.py:north"}])
    assert "reads the column 'shop'" in ruled.refusal(DAYS[0])
    assert not ruled.config.store_path.exists()

    catch_up(ruled.config, DAYS[2])
    verdict = ruled.check(DAYS[2])
    assert "'north' abstains on 2 days from 2026-01-01 to 2026-01-02" in verdict.notes[0]
    assert fired(open_window(ruled.config, verdict), "north") == expected(rows.shop == "Oslo", 0)
    assert not ruled.check(DAYS[0]).blocking


def test_a_fault_on_an_old_day_names_that_day(ruled):
    write(ruled, DAYS[:2])
    ruled.check(DAYS[0])
    (ruled.folder / "lfs.py").write_text("def picky(row):\n    assert row.id != '0101-7'")
    ruled.configure(rules=[ANGRY, SMALL, {"python": "lfs.py:picky"}])
    with pytest.raises(InputError, match=r"id '0101-7' of 2026-01-01.*`labelmill exclude --date 2026-01-01`"):
        ruled.check(DAYS[1])
    ruled.configure(data={"retired": ["picky"]})
    assert ruled.window(DAYS[1]).sources == ["angry", "small"]


def test_a_rule_moves_from_the_files_into_the_config(project):
    project.configure(columns={"ignore": ["age"]}, data={"sources": ["good", "big_spender"]})
    rows = pd.concat(project.write_day(day, rows=60)[0] for day in DAYS[:2]).set_index("id")
    good = [fired(project.window(day), "good") for day in DAYS[:2]][-1]
    moved = {"name": "big_spender", "where": "amount > 100 and age > 40", "vote": 1}
    project.configure(rules=[moved, SMALL])
    verdict = project.check(DAYS[1])
    window = open_window(project.config, verdict)
    assert window.sources == ["big_spender", "good", "small"]
    assert fired(window, "big_spender") == expected((rows.amount > 100) & (rows.age > 40), 1)
    assert fired(window, "good") == good
    assert "Both the config's rules and data.votes have 'big_spender'" in verdict.notes[-1]


def test_one_file_with_no_ids(project):
    features, votes, truth = make_rows(60)
    project.write(DAYS[0], all=features.drop(columns="id").assign(good=votes["good"], label=truth["label"]))
    file = "data/{date}/all.csv"
    data = {"id": "#row", "features": file, "votes": file, "gold": file, "sources": ["good"]}
    project.configure(data=data, rules=[SMALL | {"name": "amount"}])
    window = project.window(DAYS[0])
    assert fired(window, "amount") == {str(row + 1): 0 for row in np.flatnonzero(features.amount < 90)}
    assert "amount" in project.check(DAYS[0]).kinds
    project.configure(rules=[{"name": "cheat", "where": "label = 1", "vote": 1}])
    assert "no such column" in project.refusal(DAYS[0])


def test_votes_follow_their_classes_names(ruled):
    rows = write(ruled, DAYS[:2])
    pro = {"name": "pro", "column": "plan", "regex": "^pro$", "vote": "c"}
    rules = [ANGRY | {"vote": "a"}, SMALL | {"vote": "b"}, pro]
    ruled.configure(data={"classes": ["a", "b", "c"]}, rules=rules)
    ruled.check(DAYS[0])
    ruled.configure(data={"classes": ["c", "b", "a", "d"]})
    for day in [DAYS[1], DAYS[0], DAYS[1]]:
        window = ruled.window(day)
    assert fired(window, "pro") == expected(rows.plan == "pro", 0)


def test_rules_of_one_class_need_unvoted(ruled):
    write(ruled, DAYS[:1])
    ruled.configure(rules=[])
    assert "there are no rules yet" in ruled.refusal(DAYS[0])
    ruled.configure(rules=[ANGRY, SMALL])
    ruled.check(DAYS[0])
    ruled.configure(rules=[ANGRY])
    assert "data.unvoted: negative" in ruled.refusal(DAYS[0])
    ruled.configure(data={"unvoted": "negative"})
    assert ruled.window(DAYS[0]).sources == ["angry"]


def test_mending_a_rule_brings_back_the_day_that_it_blocked(ruled):
    ruled.configure(
        data={"unvoted": "negative"}, rules=[ANGRY | {"words": ["refund", "thanks"]}, SMALL | {"where": "amount < 70"}]
    )
    write(ruled, DAYS[:1], rows=200)
    write(ruled, DAYS[1:3], rows=200, note=["Refund it now please"] * 5 + [f"Merci for order {n}" for n in range(195)])
    ruled.check(DAYS[0])
    assert "collapsed" in ruled.check(DAYS[1]).reason
    ruled.configure(rules=[ANGRY | {"words": ["refund", "thanks", "merci"]}, SMALL])
    assert list(ruled.check(DAYS[2]).window) == DAYS[:3]


def test_damaged_votes_are_cast_again(ruled):
    rows = write(ruled, DAYS[:2])
    verdict = [ruled.check(day) for day in DAYS[:2]][-1]
    next(day_folder(ruled.config, DAYS[0]).glob("rules-*/rules.parquet")).write_bytes(b"")
    with pytest.raises(InputError, match="labelmill validate"):
        open_window(ruled.config, verdict)
    assert fired(ruled.window(DAYS[1]), "small") == expected(rows.amount < 90, 0)


def test_the_labelled_rows_of_a_pruned_day_get_new_rules_too(ruled, monkeypatch):
    monkeypatch.setattr(pruning, "KEPT_RUNS", 1)
    ruled.configure(data={"window_days": 1, "gold": "data/{date}/gold.*"})
    rows = write(ruled, [DAYS[0], DAYS[110]]).iloc[:30]
    ruled.write(DAYS[0], gold=rows.left.rename("label").reset_index())
    ruled.check(DAYS[0])
    verdict = ruled.check(DAYS[110])
    pruning.prune(ruled.config, DAYS[110])
    assert INGEST.find(ruled.config, DAYS[0]) is None
    gold = open_window(ruled.config, verdict).gold
    assert (gold.votes(["small"]) == 0).sum() == (rows.amount < 90).sum() > 0

    for limit in range(3):
        ruled.configure(rules=[SMALL, {"name": "left", "where": f'"left" = 1 and amount > {limit}', "vote": 1}])
        gold = ruled.window(DAYS[110]).gold
    assert ((gold.votes(["left"])[:, 0] == 1) == (gold.gold == 1)).all()
    pruning.prune(ruled.config, DAYS[110])
    assert len(list(day_folder(ruled.config, DAYS[110]).glob("rules-*.json"))) == 3
