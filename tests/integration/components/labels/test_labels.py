import json

import pandas as pd
import pytest

from synthetic import DAYS


def test_labels_cover_every_row_and_beat_the_plain_vote(trained, tmp_path):
    assert trained.cli("labels", "--output", tmp_path / "labels.parquet").exit_code == 0
    labels = pd.read_parquet(tmp_path / "labels.parquet").set_index("id")
    _, votes, truth = (table.set_index("id") for table in trained.write_day(DAYS[1], rows=3000, gold=1500))
    assert (len(labels), labels.confidence.between(0.5, 1).all()) == (3150, True)
    labels, lead = labels.loc[truth.index], (votes == 1).sum(axis=1) - (votes == 0).sum(axis=1)
    right = labels.label == truth.label
    assert (right[:1500].all(), labels.gold.sum()) == (True, 1500)
    assert right[1500:].mean() > ((lead > 0) == truth.label)[1500:].mean() + 0.03
    assert right[~labels.gold & (labels.confidence > 0.85)].mean() > 0.95
    unanimous = ~labels.gold & (lead != 0) & (lead.abs() == labels.votes)
    assert (labels.label == (lead > 0))[unanimous].all()


def test_explain_shows_a_rows_votes_weights_and_score(trained, tmp_path):
    votes = pd.read_csv(trained.file(DAYS[1], "votes.csv")).query("good >= 0 and coin >= 0").iloc[-1]
    row = json.loads(trained.cli("explain", votes.id, "--json").stdout)
    assert {v["source"]: v["vote"] for v in row["votes"]} == {name: v for name, v in votes[1:].items() if v >= 0}
    assert (sum(v["weight"] for v in row["votes"]), row["votes"][-1]["source"]) == (pytest.approx(1), "coin")
    trained.cli("predict", trained.file(DAYS[1], "features.csv"), "-o", tmp_path / "scores.csv")
    assert row["score"] == pytest.approx(pd.read_csv(tmp_path / "scores.csv", index_col="id").score[votes.id])
    assert f"{row['score']:.3f}" in trained.cli("explain", votes.id).stdout
    assert trained.cli("explain", "nobody").exit_code == 2
