"""No label is lost, whenever it arrives and whatever becomes of its day."""

import shutil

import pandas as pd
import pytest

from labelmill.steps.validate import gold as resolution
from labelmill.store.pruning import prune
from labelmill.store.slots import stored_days
from synthetic import DAYS, make_rows


def labels_in_use(project, day):
    gold = project.window(day).gold
    return dict(zip(gold.ids().to_pylist(), gold.gold.tolist(), strict=True))


def as_dict(table):
    return dict(zip(table.id, table.label, strict=True))


@pytest.fixture
def truth(project):
    """The true labels of a first day, which has passed without any."""
    _, _, truth = project.write_day(DAYS[0], rows=200)
    project.check(DAYS[0])
    return truth


def test_labels_that_arrive_on_a_blocked_day_are_used_and_its_own_wait_for_it(project, truth):
    features, _, own = project.write_day(DAYS[1])
    project.write(DAYS[1], features=features.drop(columns="plan"), gold=pd.concat([truth[:60], own[:25]]))
    blocked = project.run(DAYS[1], status=3)
    assert (blocked["gold"]["arrived"], blocked["gold"]["unused"]) == (85, {"blocked": 25})

    project.write_day(DAYS[2])
    assert labels_in_use(project, DAYS[2]) == as_dict(truth[:60])
    assert any("25 gold labels are for rows of a blocked day" in note for note in project.check(DAYS[2]).warnings)
    project.write(DAYS[1], features=features)
    project.cli("ingest", "--date", DAYS[1])
    assert labels_in_use(project, DAYS[2]) == as_dict(truth[:60]) | as_dict(own[:25])


def test_a_day_that_is_blocked_for_its_votes_lends_its_labelled_rows_without_them(project, truth):
    _, votes, own = project.write_day(DAYS[1], gold=100)
    project.write(DAYS[1], votes=votes.replace({"big_spender": {1: 0}}))
    assert project.check(DAYS[1]).blocking
    project.write_day(DAYS[2])
    assert labels_in_use(project, DAYS[2]) == as_dict(own[:100])
    window = project.window(DAYS[2])
    assert (window.gold.votes(window.sources) == -1).all()


@pytest.mark.parametrize("was_run", [False, True])
def test_labels_that_arrive_on_a_day_with_no_features_are_used(project, truth, was_run):
    project.write(DAYS[1], gold=truth[:60])
    if was_run:
        assert "gold that has arrived is kept" in project.run(DAYS[1], status=2)["reason"]
        project.file(DAYS[1], "gold.csv").unlink()
    project.write_day(DAYS[2])
    assert labels_in_use(project, DAYS[2]) == as_dict(truth[:60])


def test_labels_that_arrive_after_their_day_has_run_are_counted_by_the_next_run_alone(project, truth):
    project.write(DAYS[0], gold=truth[:60])
    for day, arrived in [(DAYS[1], 60), (DAYS[2], 0)]:
        project.write_day(day)
        use = project.check(day).gold
        assert (use.arrived, use.total, use.tuning + use.gate, use.unused) == (arrived, 60, 60, {})


def test_a_label_waits_for_a_row_that_is_ingested_later(project, truth):
    _, _, skipped = project.write_day(DAYS[1])
    project.write_day(DAYS[2])
    project.write(DAYS[2], gold=skipped[:30])
    assert project.check(DAYS[2]).gold.unused == {"unmatched": 30}
    project.check(DAYS[1])
    assert labels_in_use(project, DAYS[2]) == as_dict(skipped[:30])


def test_a_rewritten_file_withdraws_its_labels_aloud_and_another_path_takes_none_away(project, truth):
    project.write(DAYS[0], gold=truth[:60])
    project.check(DAYS[0])
    project.write(DAYS[0], gold=truth[:45])
    assert any("15 labels" in note and "withdrawn" in note for note in project.check(DAYS[0]).warnings)
    truth[100:140].to_csv(project.folder / "trial.csv", index=False)
    project.configure(data={"gold": "trial.csv"})
    assert labels_in_use(project, DAYS[0]) == as_dict(truth[:45]) | as_dict(truth[100:140])


def test_an_unreadable_file_of_an_earlier_date_warns_until_it_is_mended(project, truth):
    project.write(DAYS[0], gold=truth[:60].assign(label="maybe"))
    for day in DAYS[1:3]:
        project.write_day(day)
        assert any("gold.csv" in note and "'maybe'" in note for note in project.check(day).warnings)
    project.write(DAYS[0], gold=truth[:60])
    verdict = project.check(DAYS[2])
    assert (verdict.gold.total, verdict.notes) == (60, [])


def test_a_damaged_entry_is_read_again_from_its_file_or_else_named(project, truth):
    project.write(DAYS[0], gold=truth[:60])
    project.write_day(DAYS[1])
    for total in (60, 0):
        project.check(DAYS[1])
        (entry,) = project.config.store_path.glob("gold/churn/*/labels.*/labels.parquet")
        entry.write_bytes(b"damaged")
        verdict = project.check(DAYS[1])
        assert verdict.gold.total == total
        project.file(DAYS[0], "gold.csv").unlink(missing_ok=True)
    assert any(f"The gold of {DAYS[0]} is damaged" in note for note in verdict.notes)


def test_confirmed_positives_alone_are_kept_with_a_warning(project, truth):
    positives = truth[truth.label == 1]
    project.write(DAYS[0], gold=positives)
    verdict = project.check(DAYS[0])
    assert not verdict.blocking
    assert any(f"all {len(positives)} gold labels are of one class (positive)" in note for note in verdict.warnings)
    assert labels_in_use(project, DAYS[0]) == as_dict(positives)


def test_a_form_that_is_sent_back_empty_warns(project, truth):
    project.write(DAYS[0], gold=truth.assign(label=None))
    assert project.check(DAYS[0]).warnings == [f"data/{DAYS[0]}/gold.* has no label filled in."]


def test_a_gold_path_that_has_never_matched_warns(project, truth):
    assert any("never matched" in note for note in project.check(DAYS[0]).warnings)
    project.write(DAYS[0], gold=truth[:60])
    assert project.check(DAYS[0]).warnings == []
    project.configure(data={"gold": "dtaa/{date}/gold.csv"})
    assert any(f"dtaa/{DAYS[0]}/gold.csv" in note for note in project.check(DAYS[0]).warnings)


def test_a_labelled_row_outlives_its_window_and_the_pruning_of_its_day(project, truth, monkeypatch):
    monkeypatch.setattr("labelmill.store.pruning.KEPT_RUNS", 1)
    project.configure(data={"window_days": 1})
    project.write(DAYS[0], gold=truth[:100])
    before = project.window(DAYS[0])
    kinds = project.check(DAYS[0]).kinds
    expected = (before.gold.features(kinds), before.gold.votes(before.sources).tolist())
    shutil.rmtree(project.folder / "data")

    project.write_day(DAYS[119])
    project.check(DAYS[119])
    prune(project.config, DAYS[119])
    assert stored_days(project.config) == [DAYS[119]]
    window = project.window(DAYS[119])
    assert labels_in_use(project, DAYS[119]) == as_dict(truth[:100])
    assert (window.gold.features(kinds), window.gold.votes(window.sources).tolist()) == expected
    tuning = int((window.training.gold >= 0).sum())
    assert 0 < tuning == 100 - len(window.for_the_gate["gold_auc"])

    (rows,) = project.config.store_path.glob("gold/churn/*/rows.*/features.parquet")
    rows.write_bytes(b"damaged")
    assert any(f"labelled rows of {DAYS[0]} are damaged" in note for note in project.check(DAYS[119]).notes)


def test_old_labels_only_top_up_the_recent_ones(project, truth, monkeypatch):
    monkeypatch.setattr(resolution, "TOP_UP", 30)
    project.configure(data={"window_days": 1})
    project.write(DAYS[0], gold=truth)
    project.check(DAYS[0])
    _, _, recent = project.write_day(DAYS[1], gold=20)
    use = project.check(DAYS[1]).gold
    assert (use.tuning, use.gate, use.unused) == (30, 30, {"reserve": 160})
    assert labels_in_use(project, DAYS[1]).items() >= as_dict(recent[:20]).items()


@pytest.mark.parametrize("changed", [False, True])
def test_a_label_follows_a_row_that_is_sent_again_unchanged(project, changed):
    project.configure(data={"window_days": 1})
    features, votes, truth = make_rows(200)
    project.write(DAYS[0], features=features, votes=votes, gold=truth[:50])
    project.check(DAYS[0])
    project.write(DAYS[1], features=features.assign(amount=features.amount + changed), votes=votes)
    window = project.window(DAYS[1])
    assert len(window.gold) == 50
    assert (window.rows.gold >= 0).sum() == (0 if changed else 50)


def test_a_gold_file_with_no_date_in_its_path_counts_each_row_once(project):
    features, votes, truth = make_rows(200)
    truth[:50].to_csv(project.folder / "gold.csv", index=False)
    project.configure(data={"window_days": 1, "gold": "gold.csv"})
    for day in DAYS[:3]:
        project.write(day, features=features, votes=votes)
        use = project.check(day).gold
    assert (use.tuning + use.gate, use.unused) == (50, {"superseded": 100})


def test_late_gold_does_not_undo_an_acceptance(project, truth):
    features, _, own = project.write_day(DAYS[1])
    project.write(DAYS[1], features=features.drop(columns="plan"))
    project.check(DAYS[1])
    assert project.cli("accept", "--date", DAYS[1]).exit_code == 0
    project.write(DAYS[1], gold=own[:40])
    assert not project.check(DAYS[1]).blocking
