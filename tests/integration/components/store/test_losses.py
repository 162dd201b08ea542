"""What a lost file, a trial or a second ingest must not cost."""

import pandas as pd

from labelmill.pipeline.ending import conclude
from labelmill.store.pruning import prune
from labelmill.store.slots import stored_days
from synthetic import DAYS


def test_a_missing_history_is_restored_from_its_copy(trained):
    history = trained.repository.path / "history.json"
    whole = history.read_bytes()
    history.unlink()
    assert trained.status()["deployed_version"] == "2"
    assert trained.run(DAYS[0])["deployed_version"] == "2"
    assert history.read_bytes() == history.with_name("history.copy.json").read_bytes() == whole


def test_with_both_histories_lost_nothing_is_promoted_as_a_first_model(trained):
    for path in trained.repository.path.glob("history*.json"):
        path.unlink()
    outcome = trained.run(DAYS[0], status=2)
    assert (outcome["deployed_version"], "give the deploy command" in outcome["reason"]) == (None, True)
    assert trained.cli("deploy", "2").exit_code == 0
    assert trained.run(DAYS[0])["deployed_version"] == "2"


def test_a_passing_change_of_config_prunes_nothing_and_a_lasting_one_does(project, monkeypatch):
    monkeypatch.setattr("labelmill.store.pruning.KEPT_RUNS", 3)
    project.configure(data={"window_days": 10, "gold": None})
    for day in DAYS[:14]:
        project.write_day(day, rows=60)
        if day == DAYS[11]:
            project.configure(data={"window_days": 1})
        project.check(day)
        prune(project.config, day)
        assert stored_days(project.config)[0] == (DAYS[0] if day < DAYS[13] else DAYS[9])


def test_a_trial_prunes_nothing_at_all(trained, monkeypatch):
    monkeypatch.setattr("labelmill.store.pruning.KEPT_RUNS", 1)
    before = set(trained.snapshot())
    conclude(trained.config, DAYS[1], promote=False)
    assert set(trained.snapshot()) == before
    conclude(trained.config, DAYS[1])
    assert set(trained.snapshot()) < before


def test_an_earlier_day_that_is_ingested_again_stays_in_windows_and_labels(trained, tmp_path):
    trained.write_day(DAYS[0], rows=170)
    assert trained.cli("ingest", "--date", DAYS[0]).exit_code == 0
    assert trained.cli("labels", "-o", tmp_path / "labels.csv").exit_code == 0
    assert len(pd.read_csv(tmp_path / "labels.csv")) == 3170
    for command in (["queue", "-o", "-"], ["explain", "0101-169"], ["report", "--no-open", "--date", DAYS[0]]):
        assert trained.cli(*command).exit_code == 0
    trained.write_day(DAYS[2])
    assert [day.summary.rows for day in trained.window(DAYS[2]).days] == [170, 3000, 400]
