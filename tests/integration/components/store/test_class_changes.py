"""Stored days and gold keep their classes when data.classes changes."""

import datetime as dt
import shutil

import numpy as np
import pytest

from labelmill import InputError
from labelmill.pipeline.day import catch_up
from labelmill.store import pruning
from labelmill.store.calendar import calendar
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import open_window
from synthetic import CLASSES, DAYS, make_class_rows, make_rows

FIRST = make_class_rows(200, seed=0, prefix="a")
SECOND = make_class_rows(200, seed=1, prefix="b")
REORDERED = ["other", "login", "billing", "bug"]


def write(project, day, tables, classes, by_position=False, renamed=None):
    project.configure(data={"classes": classes})
    features, *labels = tables
    labels = [table.replace(renamed or {}) for table in labels]
    if by_position:
        labels = [table.replace({name: str(place) for place, name in enumerate(classes)}) for table in labels]
    project.write(day, features=features, votes=labels[0], gold=labels[1])


def in_use(project, day):
    """The source `good`'s votes and the gold, as names by id."""
    window = project.window(day)
    names = project.config.data.classes or [0, 1]

    def named(rows, labels):
        return {row: names[label] for row, label in zip(rows.ids().to_pylist(), labels, strict=True) if label >= 0}

    return named(window.rows, window.rows.votes(["good"])[:, 0]), named(window.gold, window.gold.gold)


def expected(days=(FIRST, SECOND), **renamed):
    def named(place, column):
        cells = {row: name for tables in days for row, name in tables[place][["id", column]].dropna().values}
        return {
            row: renamed.get(name, name) for row, name in cells.items() if renamed.get(name, name) not in (None, -1)
        }

    return named(1, "good"), named(2, "label")


@pytest.mark.parametrize("by_position", [False, True], ids=["names", "positions"])
@pytest.mark.parametrize("classes", [REORDERED, ["abuse", *CLASSES]], ids=["reordered", "added"])
def test_a_new_order_moves_no_stored_vote_or_label_even_in_a_catch_up(project, classes, by_position, caplog):
    write(project, DAYS[0], FIRST, CLASSES, by_position)
    project.check(DAYS[0])
    write(project, DAYS[1], SECOND, classes, by_position)
    catch_up(project.config, DAYS[1])
    assert in_use(project, DAYS[1]) == expected()
    assert project.check(DAYS[1]).findings == []
    assert ("They keep those meanings" in caplog.text) == by_position


def test_positions_keep_their_classes_when_other_settings_name_the_new_one(project):
    write(project, DAYS[0], FIRST, CLASSES, by_position=True)
    project.check(DAYS[0])
    project.configure(data={"classes": ["abuse", *CLASSES], "vote_values": {"abuse": "rude"}})
    assert in_use(project, DAYS[0]) == expected([FIRST])


def test_a_new_order_redoes_the_days_work_and_leaves_the_old_verdict_readable(project):
    write(project, DAYS[0], FIRST, CLASSES)
    before = project.check(DAYS[0])
    project.configure(data={"classes": REORDERED})
    assert open_window(project.config, before).classes == CLASSES
    assert "out of date" in project.cli("encode", "--date", DAYS[0]).stderr
    assert project.check(DAYS[0]).data_key != before.data_key
    assert in_use(project, DAYS[0]) == expected([FIRST])


def test_a_new_order_mends_the_day_whose_positions_had_changed(project):
    write(project, DAYS[0], FIRST, CLASSES, by_position=True)
    project.check(DAYS[0])
    write(project, DAYS[1], SECOND, REORDERED, by_position=True)
    project.configure(data={"classes": CLASSES})
    assert project.check(DAYS[1]).blocking
    project.configure(data={"classes": REORDERED})
    assert in_use(project, DAYS[1]) == expected()


def test_a_class_that_is_gone_is_counted_until_it_is_declared_as_renamed(project):
    write(project, DAYS[0], FIRST, CLASSES)
    project.check(DAYS[0])
    write(project, DAYS[1], SECOND, ["auth", "billing", "bug", "other"], renamed={"login": "auth"})
    verdict = project.check(DAYS[1])
    votes, labels = ((table == "login").sum().sum() for table in FIRST[1:])
    assert verdict.gold.unused == {"former_class": labels}
    for count, what in [(votes, "stored votes"), (labels, "gold labels")]:
        assert any(all(words in note for words in (f"'login' ({count})", what, "renamed")) for note in verdict.warnings)
    kept = zip(expected([FIRST], login=None), expected([SECOND], login="auth"), strict=True)
    assert in_use(project, DAYS[1]) == tuple(first | second for first, second in kept)

    project.configure(data={"renamed": {"login": "auth"}})
    assert in_use(project, DAYS[1]) == expected(login="auth")
    assert project.check(DAYS[1]).warnings == []


def test_a_class_that_takes_anothers_position_does_not_inherit_its_labels(project):
    write(project, DAYS[0], FIRST, CLASSES, by_position=True)
    project.check(DAYS[0])
    project.configure(data={"classes": ["billing", "bug", "refund", "other"]})
    assert in_use(project, DAYS[0]) == expected([FIRST], login=None)


def test_positions_gain_names_and_then_another_order(project):
    write(project, DAYS[0], FIRST, CLASSES, by_position=True)
    project.configure(data={"classes": [0, 1, 2, 3]})
    project.check(DAYS[0])
    shutil.rmtree(project.folder / "data")
    for classes in (CLASSES, REORDERED):
        write(project, DAYS[1], SECOND, classes)
        assert in_use(project, DAYS[1]) == expected()


def test_one_gold_file_for_every_day_keeps_its_first_reading(project):
    project.configure(data={"gold": f"data/{DAYS[0]}/gold.csv"})
    write(project, DAYS[0], FIRST, CLASSES, by_position=True)
    project.check(DAYS[0])
    write(project, DAYS[1], SECOND, REORDERED, by_position=True)
    assert in_use(project, DAYS[1])[1] == expected([FIRST])[1]


def test_labels_of_a_former_class_outlive_a_new_file_for_their_date(project):
    write(project, DAYS[0], FIRST, CLASSES)
    project.check(DAYS[0])
    project.configure(data={"classes": ["other", "bug", "billing"], "gold": "data/{date}/more.csv"})
    project.write(DAYS[0], more=FIRST[2][FIRST[2].label == "bug"])
    assert in_use(project, DAYS[0]) == expected([FIRST], login=None)
    project.configure(data={"classes": REORDERED})
    assert in_use(project, DAYS[0]) == expected([FIRST])


def test_pruning_keeps_a_labelled_rows_votes_for_a_class_that_is_not_declared(project, monkeypatch):
    write(project, DAYS[0], FIRST, CLASSES)
    project.check(DAYS[0])
    later = DAYS[0] + dt.timedelta(200)
    write(project, later, SECOND, ["other", "bug", "billing"], renamed={"login": "other"})
    project.check(later)
    monkeypatch.setattr(pruning, "KEPT_RUNS", 1)
    pruning.prune(project.config, later)
    assert VALIDATE.find(project.config, DAYS[0]) is None
    project.configure(data={"classes": REORDERED})
    day = calendar(project.config)[0].day
    votes = zip(day.ids().to_pylist(), day.votes(["good"])[:, 0], strict=True)
    assert {row: REORDERED[vote] for row, vote in votes if vote >= 0} == expected([FIRST])[0]


def two_class_days():
    days = [make_rows(200, seed, prefix) for seed, prefix in enumerate("abc")]
    names = {0: "ham", 1: "spam", -1: None}
    return days, [(features, votes.replace(names), gold.replace(names)) for features, votes, gold in days]


def test_two_classes_gain_names_and_then_another_order(project):
    numbered, named = two_class_days()
    for day, tables, classes in zip(
        DAYS, [numbered[0], *named[1:]], [[], ["ham", "spam"], ["spam", "ham"]], strict=False
    ):
        write(project, day, tables, classes)
        assert not project.check(day).blocking
    assert in_use(project, DAYS[2]) == expected(named)


def test_unnamed_classes_are_not_taken_for_the_first_two_of_many(project):
    numbered, named = two_class_days()
    write(project, DAYS[0], numbered[0], [])
    project.check(DAYS[0])
    write(project, DAYS[1], named[1], ["phishing", "ham", "spam"])
    with pytest.raises(InputError, match=r"has no votes left.*data.renamed"):
        catch_up(project.config, DAYS[1])
    assert in_use(project, DAYS[1]) == expected(named[1:2])
    assert any("'negative' (" in note and "'positive' (" in note for note in project.check(DAYS[1]).warnings)
    project.configure(data={"renamed": {"negative": "ham", "positive": "spam"}})
    assert in_use(project, DAYS[1]) == expected(named[:2])


def test_a_stored_soft_vote_follows_its_class(project):
    features, votes, _ = make_rows(50)
    project.write(DAYS[0], features=features, votes=votes[["id"]].assign(llm=np.resize([0.9, 0.3], 50)))
    table = {"path": "data/{date}/votes.csv", "scores": {"llm": "soft"}}
    project.configure(data={"classes": ["ham", "spam"], "votes": table})
    before = project.window(DAYS[0]).rows.soft(["llm"])[0]
    project.configure(data={"classes": ["spam", "ham"]})
    assert project.window(DAYS[0]).rows.soft(["llm"])[0] == pytest.approx(1 - before)
