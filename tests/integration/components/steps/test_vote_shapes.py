"""Votes in the shapes that teams have give the wide table's votes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from labelmill.steps.ingest.step import ingest, missing_inputs
from synthetic import DAYS, by_id, make_rows

DAY = DAYS[0]
FEATURES, VOTES, TRUTH = make_rows(200)
LONG = VOTES.melt("id", var_name="source", value_name="label").query("label >= 0").reset_index(drop=True)
PATH = "data/{date}/votes.csv"


@pytest.fixture
def project(project):
    project.write(DAY, features=FEATURES, votes=VOTES)
    return project


def votes_of(project):
    return project.stored(DAY)[1]


def test_several_tables_of_several_shapes_are_one_set_of_sources(project):
    crowd = LONG.query("source in ('fair', 'coin')").set_axis(["HITId", "WorkerId", "Answer.spam"], axis=1)
    crowd["Answer.spam"] = crowd["Answer.spam"].map({1: "Spam", 0: "Not spam"})
    project.write(DAY, votes=VOTES[["id", "good", "big_spender"]], crowd=crowd.assign(Reward="$0.05"))
    values = {"positive": "spam", "negative": "not spam"}
    shape = {"id": "HITId", "source": "WorkerId", "label": "Answer.spam", "values": values}
    project.configure(data={"votes": [PATH, {"path": "data/{date}/crowd.csv", **shape}]})
    assert_frame_equal(votes_of(project), by_id(VOTES))
    assert project.notes(DAY) == ""


def test_one_source_in_two_tables_is_merged_unless_they_are_two_rules_of_one_name(project):
    project.configure(data={"votes": [PATH, "data/{date}/more.csv"]})
    project.write(DAY, votes=VOTES[:120], more=LONG[LONG.id.isin(VOTES.id[100:])])
    assert_frame_equal(votes_of(project), by_id(VOTES))
    project.write(DAY, more=VOTES[["id", "coin"]].rename(columns={"coin": "good"}))
    assert "more.csv" in project.refusal(DAY)


def test_a_day_waits_for_every_table_but_an_optional_one(project):
    project.configure(data={"votes": [PATH, "data/{date}/more.csv"]})
    assert missing_inputs(project.config, DAY) == [f"data/{DAY}/more.csv"]
    project.configure(data={"votes": [PATH, {"path": "data/{date}/more.csv", "optional": True}]})
    assert missing_inputs(project.config, DAY) == []
    assert list(votes_of(project)) == ["big_spender", "coin", "fair", "good"]
    project.write(DAY, more=VOTES[["id"]].assign(late=1))
    assert "late" in votes_of(project)


def test_data_sources_may_be_spread_over_the_tables_and_must_be_in_one(project):
    project.write(DAY, votes=VOTES[["id", "good"]].assign(remark="x"), more=VOTES[["id", "fair"]])
    project.configure(data={"votes": [PATH, "data/{date}/more.csv"], "sources": ["good", "fair"]})
    assert_frame_equal(votes_of(project), by_id(VOTES[["id", "good", "fair"]]))
    project.configure(data={"sources": ["good", "fair", "absent"]})
    assert "no rule column 'absent'" in project.refusal(DAY)


def hit_log(**rules):
    hits = [(f"r{row}", rule, f"{DAY} 08:00") for rule, rows in rules.items() for row in rows]
    return pd.DataFrame(hits, columns=["id", "rule", "at"])


def test_a_hit_log_votes_by_each_rules_name_or_pattern(project):
    project.write(DAY, votes=hit_log(fraud_ip=[0, 1, 1, 1], FRAUD_card=[1], fraud_cleared=[2], debug=[3], novel=[4]))
    hits = {"positive": ["fraud_*", "quiet"], "negative": "fraud_cleared", "ignore": ["debug"]}
    project.configure(data={"votes": {"path": PATH, "source": "rule", "hits": hits}})
    cast = votes_of(project).stack()
    expected = {("r0", "fraud_ip"): 1, ("r1", "fraud_ip"): 1, ("r1", "FRAUD_card"): 1, ("r2", "fraud_cleared"): 0}
    assert cast[cast >= 0].to_dict() == expected
    assert list(votes_of(project)) == ["FRAUD_card", "fraud_cleared", "fraud_ip", "quiet"]
    assert "1 of 8 hits are from rules that have no class: 'novel'" in project.notes(DAY)


@pytest.mark.parametrize(
    ("hits", "words"),
    [
        ({"positive": ["a*"], "negative": ["*b"]}, "'ab' matches 'a*' and '*b'"),
        ({"positive": ["x*"]}, "2 of 2 hits are from rules that have no class"),
        ({"positive": ["*"]}, "set data.unvoted: negative"),
    ],
)
def test_a_hit_log_whose_classes_are_unclear_is_refused(project, hits, words):
    project.write(DAY, votes=hit_log(ab=[0, 1]))
    project.configure(data={"votes": {"path": PATH, "source": "rule", "hits": hits}})
    assert words in project.refusal(DAY)


def test_a_hit_log_with_no_hits_does_not_stop_the_other_votes(project):
    project.write(DAY, hits=hit_log())
    log = {"path": "data/{date}/hits.csv", "source": "rule", "hits": {"positive": ["rare"]}}
    project.configure(data={"votes": [PATH, log]})
    assert_frame_equal(votes_of(project), by_id(VOTES.assign(rare=-1)))


SCORES = pd.DataFrame({"id": ["r0", "r1", "r2", "r3", "r4"], "llm": [0.1, 0.2, 0.5, 0.8, None]})


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        ({"negative": 0.2, "positive": 0.8}, [0, 0, -1, 1, -1]),
        ({"negative": 0.5, "positive": 0.5}, [0, 0, 1, 1, -1]),
        ({"positive": 0.1, "negative": 0.5}, [1, -1, 0, 0, -1]),
        ({"positive": 0.5}, [-1, -1, 1, 1, -1]),
        ("soft", [0, 0, 1, 1, -1]),
    ],
)
@pytest.mark.parametrize("shape", ["wide", "long", "decimal commas"])
def test_scores_become_votes(project, scoring, expected, shape):
    table = {"path": "data/{date}/scores.csv", "scores": {"ll*": scoring}}
    if shape == "long":
        project.write(DAY, scores=SCORES.melt("id", var_name="model", value_name="p"))
        table |= {"source": "model", "label": "p"}
    else:
        marks = {"sep": ";", "decimal": ","} if shape == "decimal commas" else {}
        SCORES.assign(reason="because").to_csv(project.file(DAY, "scores.csv"), index=False, **marks)
        table |= {"columns": ["llm"]}
    project.configure(data={"votes": [PATH, table]})
    assert votes_of(project).llm[SCORES.id].tolist() == expected
    assert ingest(project.config, DAY).result.soft == (["llm"] if scoring == "soft" else [])


@pytest.mark.parametrize(
    ("cell", "scores", "words"),
    [
        (85, {"llm": "soft"}, "column 'llm', row 2: a soft vote is from 0 to 1, got 85"),
        ("high", {"llm": {"positive": 0.5}}, "column 'llm', row 2: expected a score, got 'high'"),
        (0.7, {}, "unknown vote value '0.7'"),
    ],
)
def test_a_score_that_cannot_be_a_vote_is_quoted(project, cell, scores, words):
    project.write(DAY, votes=pd.DataFrame({"id": ["r0", "r1"], "llm": [0, cell]}))
    project.configure(data={"votes": {"path": PATH, "scores": scores}})
    assert words in project.refusal(DAY)


def test_soft_votes_teach_what_their_sides_alone_cannot(project):
    """Within each side of a half, only the probabilities say that `age` matters."""
    features = make_rows(1500)[0].fillna(40)
    older = (features.age - 40).clip(-16, 16) / 80
    scores = pd.DataFrame({"id": features.id, "llm": np.where(features.amount > 100, 0.75, 0.25) + older})
    project.write(DAY, features=features[["id", "amount", "age"]], votes=scores)
    project.configure(data={"votes": {"path": PATH, "scores": {"llm": "soft"}}}, train={"baselines": []})
    project.run(DAY)
    young, old = project.repository.scorer("1").score(pa.table({"amount": [120, 120], "age": [28, 52]}))
    assert old - young > 0.1


def flipped(rows):
    return rows.assign(label=1 - rows.label)


def test_a_changed_answer_warns_and_the_later_vote_stands(project):
    project.write(DAY, votes=pd.concat([flipped(LONG[:2]), LONG, LONG[5:30], LONG[:1].assign(label=-1)]))
    assert_frame_equal(votes_of(project), by_id(VOTES))
    assert "2 of" in project.notes(DAY)
    assert "The later vote stands" in project.notes(DAY)
    assert project.notes(DAY) in project.check(DAY).warnings


def test_the_later_vote_is_by_its_time_where_that_is_declared(project):
    earlier = flipped(LONG[:1]).assign(at="2026-01-01T09:30:00+02:00")
    project.write(DAY, votes=pd.concat([LONG.assign(at="2026-01-01T08:00:00Z"), earlier]))
    assert not votes_of(project).equals(by_id(VOTES))
    project.configure(data={"votes": {"path": PATH, "time": "at"}})
    assert_frame_equal(votes_of(project), by_id(VOTES))


def test_a_few_stray_votes_and_repeated_rows_warn(project):
    project.write(DAY, votes=pd.concat([VOTES[:1].assign(id="gone"), VOTES[:1].assign(good=-1), VOTES]))
    assert_frame_equal(votes_of(project), by_id(VOTES))
    assert "1 of 202 rows have votes but no features, such as id 'gone' on row 1" in project.notes(DAY)
    assert "1 of 202 rows repeat an id" in project.notes(DAY)


@pytest.mark.parametrize(
    ("votes", "words"),
    [
        (pd.concat([LONG, flipped(LONG[:30])]), "votes change an answer"),
        (LONG.assign(id=np.where(LONG.index < 30, "gone", LONG.id)), "30 of"),
        (LONG.set_axis(["id", "rater", "answer"], axis=1), "If each row is one vote, name its columns"),
    ],
)
def test_many_such_faults_refuse_the_day(project, votes, words):
    project.write(DAY, votes=votes)
    assert words in project.refusal(DAY)
    assert not project.config.store_path.exists()


@pytest.mark.parametrize(
    ("spelled", "declared"),
    [
        (("offensive", "none", "skip"), "{positive: [offensive], negative: [none], abstain: [skip]}"),
        (("+", "-", "NA"), '{positive: ["+"], negative: ["-"]}'),
        (("Yes", "No", "unsure"), "{positive: [yes], negative: [no], abstain: [unsure]}"),
        (("True", "False", ""), "{positive: [yes], negative: [no]}"),
        (("1,2", "1.2", "?"), '{positive: ["1,2"], negative: ["1.2"]}'),
        (("Bien sûr", "NULL", ""), '{positive: ["bien su\u0302r"], negative: [null]}'),
    ],
)
def test_declared_spellings_are_taken_as_written(project, spelled, declared):
    project.write(DAY, votes=VOTES.replace(dict(zip((1, 0, -1), spelled, strict=True))))
    project.path.write_text(project.path.read_text().replace("data:\n", f"data:\n  vote_values: {declared}\n"))
    assert_frame_equal(votes_of(project), by_id(VOTES))
