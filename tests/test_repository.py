"""The model repository over long stretches: any order of commands, and a year of days."""

import datetime as dt
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from candidates import offer
from labelmill import InputError
from labelmill.encoder import fit_encoder
from labelmill.pruning import KEPT_DEPLOYMENTS, prune
from labelmill.store import stored_days
from synthetic import DAYS, Project, make_rows


def test_any_order_of_promote_rollback_deploy_and_resume(two_days, tmp_path_factory):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.project = Project.create(tmp_path_factory.mktemp("machine") / "project")
            self.repository, self.stack, self.held, self.dates, self.events = self.project.repository, [], False, {}, []

        @rule(date=st.sampled_from(DAYS[:4]), better=st.booleans(), outdated=st.booleans())
        def promote(self, date, better, outdated):
            current = self.stack[-1] if self.stack else None
            version, event = offer(
                self.project, two_days.repository.folder("1"), date, better, "0" if outdated else current
            )
            self.dates[version] = date
            assert (event is None) == outdated
            if not outdated and (not current or (better and not self.held and date >= self.dates[current])):
                self.stack.append(version)

        @rule()
        def rollback(self):
            if len(self.stack) < 2:
                with pytest.raises(InputError):
                    self.repository.rollback()
            else:
                self.repository.rollback()
                self.stack, self.held = self.stack[:-1], True

        @precondition(lambda self: self.dates)
        @rule(data=st.data())
        def deploy(self, data):
            version = data.draw(st.sampled_from(sorted(self.dates)))
            self.repository.deploy(version)
            self.stack += [version] * (self.stack[-1:] != [version])

        @rule()
        def resume(self):
            self.repository.resume()
            self.held = False

        @invariant()
        def the_history_is_true_and_only_grows(self):
            history = self.repository.history()
            assert (history.deployments, history.held) == (self.stack, self.held)
            assert history.events[: len(self.events)] == self.events
            assert not history.events or history.events[-1].deployed_version == history.deployed
            self.events = history.events

    run_state_machine_as_test(Machine, settings=settings(max_examples=25, stateful_step_count=15))


@pytest.mark.slow
def test_a_year_of_days_keeps_the_store_bounded_and_ingests_each_day_once(project, two_days):
    sizes, first_written = [], {}
    for number in range(365):
        date = dt.date(2025, 1, 1) + dt.timedelta(number)
        project.write_day(date, rows=60)
        project.check(date)
        offer(project, two_days.repository.folder("1"), date, number % 2, project.repository.history().deployed)
        prune(project.config, date)
        if number % 91 == 0:
            sizes.append(sum(path.stat().st_size for path in project.config.store_path.rglob("*")))
            for path in project.config.store_path.glob("days/*/*/ingest.json"):
                assert first_written.setdefault(path, path.stat().st_mtime_ns) == path.stat().st_mtime_ns
    assert len(stored_days(project.config)) == 151
    assert sizes[4] < 1.1 * sizes[2]
    for _ in range(KEPT_DEPLOYMENTS - 1):
        project.repository.rollback()


def test_a_later_day_does_not_read_the_earlier_days_files_again(project):
    for day in DAYS[:30]:
        project.write_day(day, rows=60)
        verdict = project.check(day)
        shutil.rmtree(project.folder / "data")
    assert list(verdict.window) == DAYS[:30]


def test_old_days_and_versions_are_pruned_but_not_what_a_rollback_needs(trained):
    for day in DAYS[2:40]:
        trained.write_day(day, rows=60)
        trained.cli("ingest", "--date", day)
        offer(trained, trained.repository.folder("1"), day, False, "2")
    trained.configure(data={"window_days": 5, "gold": None})
    prune(trained.config, DAYS[39])
    assert stored_days(trained.config) == DAYS[4:40]
    assert trained.repository.versions() == ["1", "2", *map(str, range(11, 41))]
    assert trained.repository.rollback().deployed_version == "1"


def test_a_category_with_a_million_values_stays_small():
    values = pa.array(f"user{row % 1_000_000 if row % 2 else row % 120_000}" for row in range(2_000_000))
    encoder = fit_encoder(pa.table({"user": values}), {"user": "categorical"})
    assert encoder.widths == (48, 50_001)
    assert encoder.model.ByteSize() < 1_000_000


@pytest.mark.parametrize("stored", sorted((Path(__file__).parent / "stores").iterdir()), ids=lambda path: path.name)
def test_a_store_of_each_format_opens_whole(stored, tmp_path):
    project = Project(shutil.copytree(stored, tmp_path / "project"))
    assert [event["action"] for event in project.status()["history"]] == ["promoted", "blocked"]
    scored = project.cli("predict", project.folder / "rows.csv", "-o", "-").stdout.splitlines()
    for new, old in list(zip(scored, (stored / "scores.csv").read_text().splitlines(), strict=True))[1:]:
        assert float(new.split(",")[1]) == pytest.approx(float(old.split(",")[1]), abs=1e-5)
    assert len(project.cli("labels").stdout.splitlines()) == 121
    assert "Blocked" in Path(project.cli("report", "--no-open").stdout.strip()).read_text()
    features, votes, _ = make_rows(120, seed=3)
    project.write(DAYS[2], features=features, votes=votes)
    assert project.run(DAYS[2])["auc"]["deployed"] > 0.5
    assert project.repository.metadata("2").trained_days == [DAYS[0], DAYS[2]]


@pytest.mark.parametrize(
    "pattern", ["models/churn/history.json", "models/churn/2/metadata.json", "days/*/*02/ingest.json"]
)
def test_a_newer_format_is_refused_and_left_alone(trained, pattern):
    (path,) = trained.config.store_path.glob(pattern)
    path.write_text(json.dumps({"format": 2, "anything": []}))
    before = trained.snapshot()
    assert "Upgrade labelmill" in trained.run(DAYS[1], status=2)["reason"]
    assert trained.snapshot() == before
