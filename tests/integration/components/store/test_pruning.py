"""The store over long stretches of days."""

import datetime as dt
import shutil

import pytest

from candidates import offer
from labelmill.store.pruning import KEPT_DEPLOYMENTS, prune
from labelmill.store.slots import stored_days
from synthetic import DAYS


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
