import sys

import numpy as np
import pandas as pd
import pytest

from labelmill.steps.validate import tfdv_setup
from labelmill.store.verdict import VALIDATE
from synthetic import DAYS, make_rows


@pytest.fixture
def second_day(project):
    """A project whose first day has passed TFDV, and a way to check a changed second day."""
    project.configure(validation={"tfdv": "require"})
    project.write_day(DAYS[0], rows=600)
    assert project.check(DAYS[0]).tfdv

    def check(features=lambda table: table, votes=lambda table: table):
        plain = make_rows(600, seed=1)
        project.write(DAYS[1], features=features(plain[0]), votes=votes(plain[1]))
        return project.check(DAYS[1])

    return check


def found(verdict):
    return {(finding.code, finding.subject): finding for finding in verdict.findings}


def test_a_like_day_is_clean_and_keeps_tfdvs_own_files(project, second_day):
    assert second_day().findings == []
    folder = VALIDATE.require(project.config, DAYS[1]).folder
    assert 'name: "plan"' in (folder / "schema.pbtxt").read_text()
    assert (folder / "statistics.pb").stat().st_size > 1000


def test_tfdv_checks_the_last_columns_of_a_wide_table(project):
    project.configure(validation={"tfdv": "require"})
    for day, colours in zip(DAYS, (["red", "blue"], ["teal", "plum"]), strict=False):
        features, votes, _ = make_rows(600, seed=day.day)
        flags = pd.DataFrame({f"flag_{number}": np.arange(600) % 2 for number in range(205)})
        project.write(day, features=features.join(flags).assign(zone=colours * 300), votes=votes)
        verdict = project.check(day)
    assert [finding.subject for finding in verdict.findings if finding.origin == "tfdv"] == ["zone"]


def test_drift_only_warns(second_day):
    verdict = second_day(features=lambda table: table.assign(amount=table.amount + 60, plan="pro"))
    assert not verdict.blocking
    for column in ("amount", "plan"):
        assert "the limit is" in found(verdict)["drift", column].message


def test_a_missing_column_blocks(second_day):
    assert "'age' is missing" in second_day(features=lambda table: table.drop(columns="age")).reason


def test_words_in_a_numeric_column_block_with_the_value_and_the_limit(second_day):
    verdict = second_day(features=lambda table: table.assign(amount="lots"))
    assert all(words in verdict.reason for words in ("'amount'", "'lots'", "the limit is 0"))


def test_inverted_votes_block(second_day):
    verdict = second_day(votes=lambda table: table.replace({"big_spender": {1: 0}}))
    assert all(words in verdict.reason for words in ("'big_spender'", "0% of its votes", "60 points"))


def test_new_retired_and_silent_rules_warn(second_day):
    verdict = second_day(votes=lambda table: table.rename(columns={"fair": "fresh"}).assign(coin=-1))
    assert not verdict.blocking
    assert set(found(verdict)) == {("new_source", "fresh"), ("retired_source", "fair"), ("silent_source", "coin")}


def test_a_blocked_day_stays_out_of_windows_until_it_is_accepted(project, second_day):
    second_day(features=lambda table: table.drop(columns="age"))
    assert project.run(DAYS[1], status=3)["reason_code"] == "missing_column"
    assert project.cli("train", "--date", DAYS[1]).exit_code == 3
    features, _, _ = project.write_day(DAYS[2])
    assert list(project.check(DAYS[2]).window) == [DAYS[0], DAYS[2]]

    assert project.cli("accept", "--date", DAYS[1]).exit_code == 0
    project.write(DAYS[2], features=features.drop(columns="age"))
    verdict = project.check(DAYS[2])
    assert (list(verdict.window), verdict.blocking, "age" in verdict.kinds) == (DAYS[:3], [], False)
    assert project.cli("accept", "--date", DAYS[2]).exit_code == 2


@pytest.mark.parametrize(("spoil", "code"), [("invert", "votes_inverted"), ("shuffle", "votes_collapsed")])
def test_votes_are_checked_against_the_deployed_model(trained, spoil, code):
    _, votes, _ = trained.write_day(DAYS[2], rows=2000)
    if spoil == "invert":  # too mild a change in the share of positives for the counts to notice
        votes[["good", "fair"]] = votes[["good", "fair"]].replace({0: 1, 1: 0})
    else:
        votes["id"] = np.random.default_rng(0).permutation(votes["id"])
    trained.write(DAYS[2], votes=votes)
    outcome = trained.run(DAYS[2], status=3)
    assert (outcome["reason_code"], outcome["deployed_version"]) == (code, "2")
    assert trained.status()["history"][-1]["action"] == "blocked"


def test_without_a_tfdv_build_our_own_checks_still_run(project, monkeypatch):
    monkeypatch.setattr(tfdv_setup, "build_for", lambda *platform: None)
    monkeypatch.delenv("LABELMILL_TFDV_PYTHON", raising=False)
    project.write_day(DAYS[0])
    project.configure(validation={"tfdv": "auto"})
    verdict = project.check(DAYS[0])
    assert (verdict.tfdv, list(found(verdict))) == (None, [("tfdv_unavailable", None)])
    project.configure(validation={"tfdv": "require"})
    assert "did not run" in project.cli("validate", "--date", DAYS[0]).stderr


def test_a_named_python_without_tfdv_is_an_error(project):
    project.write_day(DAYS[0])
    project.configure(validation={"tfdv": "auto", "python": sys.executable})
    assert "validation.python" in project.run(DAYS[0], status=2)["reason"]
