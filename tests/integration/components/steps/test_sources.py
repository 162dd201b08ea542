"""Rules that are retired, edited, or come and go, and days that are taken out."""

import numpy as np
import pytest

from labelmill.store.verdict import VALIDATE
from synthetic import DAYS, make_rows


def codes(verdict):
    return {(finding.code, finding.subject) for finding in verdict.findings}


def write_days(project, days, change=lambda votes: votes, rows=400):
    for day in days:
        _, votes, _ = project.write_day(day, rows)
        project.write(day, votes=change(votes))
        verdict = project.check(day)
    return verdict


def as_long(votes):
    return votes.melt("id", var_name="source", value_name="label").query("label >= 0")


@pytest.mark.parametrize("form", [lambda votes: votes, as_long], ids=["wide", "long"])
@pytest.mark.parametrize("data", [{"retired": ["Good"]}, {"sources": ["fair", "coin", "big_spender"]}], ids=str)
def test_a_rule_that_is_out_of_use_counts_on_no_day_until_it_is_back(project, form, data):
    write_days(project, DAYS[:2], form)
    project.configure(data=data)
    assert codes(write_days(project, [DAYS[2]], form)) == set()
    window = project.window(DAYS[2])
    assert window.sources == ["big_spender", "coin", "fair"]
    assert (window.rows.votes(["good"]) == -1).all()

    project.configure(data={"retired": [], "sources": []})
    assert project.window(DAYS[2]).coverage("good") == pytest.approx(0.7, abs=0.05)


def test_a_removed_rule_is_named_while_it_still_counts_and_retiring_it_blocks_no_day(project):
    def dominant(votes):
        return votes[["id", "good"]].assign(rare=np.where(np.arange(len(votes)) % 20, -1, votes.fair))

    def without_it(votes):
        return dominant(votes).drop(columns="good")

    write_days(project, DAYS[:3], dominant)
    assert "data.retired" in write_days(project, [DAYS[3]], without_it).reason
    project.configure(data={"retired": ["good"]})
    for day in DAYS[3:9]:
        assert codes(write_days(project, [day], without_it)) == set()

    project.configure(data={"retired": []})
    assert any("earlier votes still count" in warning for warning in project.check(DAYS[8]).warnings)


@pytest.mark.parametrize("retired", [[], ["coin"]])
def test_in_one_table_a_rule_never_turns_into_a_feature(project, retired):
    table = "data/{date}/features.*"
    project.configure(data={"votes": table, "sources": ["good", "fair", "big_spender", "coin"]})
    for day in DAYS[:3]:
        features, votes, _ = make_rows(200, day.day)
        project.write(day, features=features.merge(votes))
        verdict = project.check(day)
        project.configure(data={"sources": ["good", "fair", "big_spender"], "retired": retired})
    assert sorted(verdict.kinds) == ["age", "amount", "note", "plan"]
    assert codes(verdict) == (set() if retired else {("former_source", "coin")})
    assert "coin" not in project.window(DAYS[2]).sources


def test_since_drops_a_rules_earlier_votes_and_is_not_blocked_by_them(project):
    write_days(project, DAYS[:2])
    project.configure(data={"since": {"big_spender": DAYS[2]}})
    verdict = write_days(project, DAYS[2:4], lambda votes: votes.replace({"big_spender": {1: 0}}))
    assert codes(verdict) == set()
    window = project.window(DAYS[3])
    assert [day.coverage("big_spender").hits > 0 for day in window.days] == [False, False, True, True]
    assert (window.rows.votes(["big_spender"]) <= 0).all()


def test_a_misspelt_rule_in_the_config_is_named(project):
    project.configure(data={"retired": ["goood"]})
    assert any("Did you mean 'good'" in warning for warning in write_days(project, DAYS[:1]).warnings)


@pytest.mark.parametrize(("share", "word"), [(0.4, "doubled"), (0.1, "halved"), (0.25, None)])
def test_coverage_that_doubles_or_halves_warns_unless_the_rule_comes_and_goes(project, share, word):
    def covering(share):
        return lambda votes: votes.assign(rain=np.where(np.arange(len(votes)) < share * len(votes), 1, -1))

    write_days(project, DAYS[:2], covering(0.2))
    _, votes, _ = project.write_day(DAYS[2])
    project.write(DAYS[2], votes=covering(share)(votes))
    project.cli("ingest", "--date", DAYS[2])
    console = project.cli("validate", "--date", DAYS[2]).stderr
    assert (f"source 'rain' has {word}" in console) == ("coverage" in console) == bool(word)
    project.configure(data={"intermittent": ["rain"]})
    assert codes(project.check(DAYS[2])) == set()


def test_the_json_of_a_run_has_the_warning_on_coverage(trained):
    features, votes, _ = trained.write_day(DAYS[2])
    trained.write(
        DAYS[2],
        features=features.drop(columns="plan"),
        votes=votes.assign(coin=votes.coin.where(votes.index < 100, -1)),
    )
    assert any("'coin' has halved" in warning for warning in trained.run(DAYS[2], status=3)["warnings"])


def inverted(votes):
    return votes.replace({0: 1, 1: 0})


def test_an_excluded_day_leaves_every_window_and_frees_the_days_that_it_blocked(project):
    write_days(project, DAYS[:1], inverted)
    reason = write_days(project, DAYS[1:3]).reason
    assert f"labelmill accept --date {DAYS[2]}" in reason
    assert f"labelmill exclude --date {DAYS[0]}" in reason

    assert f"now pass: {DAYS[1]}, {DAYS[2]}" in project.cli("exclude", "--date", DAYS[0]).stdout
    verdict = VALIDATE.require(project.config, DAYS[2]).result
    assert (list(verdict.window), verdict.left_out) == (DAYS[1:3], {DAYS[0]: "excluded"})
    assert "--undo" in project.run(DAYS[0], status=2)["reason"]
    assert project.status()["excluded"] == [str(DAYS[0])]

    assert project.cli("exclude", "--date", DAYS[0], "--undo").exit_code == 0
    assert list(project.check(DAYS[2]).window) == DAYS[:3]


def test_a_mistaken_exclude_is_refused_and_a_stale_window_is_not_trained_on(project):
    write_days(project, DAYS[:2])
    assert "has no day" in project.cli("exclude", "--date", DAYS[9]).stderr
    assert "not excluded" in project.cli("exclude", "--date", DAYS[0], "--undo").stderr
    project.cli("exclude", "--date", DAYS[0])
    assert "labelmill validate" in project.cli("train", "--date", DAYS[1]).stderr


def test_accepting_an_inversion_stops_the_earlier_votes_from_counting(project):
    write_days(project, DAYS[:1], lambda votes: votes.replace({"big_spender": {1: 0}}))
    assert write_days(project, [DAYS[1]]).blocking
    assert "votes of 'big_spender' no longer count" in project.cli("accept", "--date", DAYS[1]).stdout
    assert not write_days(project, [DAYS[2]]).blocking
    window = project.window(DAYS[2])
    assert len(window.days) == 3
    assert not (window.rows.votes(["big_spender"]) == 0).any()
