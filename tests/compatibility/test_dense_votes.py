"""A day that was stored with a column for each source, as format 1 has it: plain votes, soft ones and two rules'."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synthetic import DAYS, Project

STORED = Path(__file__).with_name("dense-votes")
DAY = DAYS[0]


@pytest.fixture
def project(tmp_path):
    return Project(shutil.copytree(STORED, tmp_path / "project"))


def in_the_files():
    """Each source's votes, and the soft source's probabilities."""
    features, scores = (pd.read_csv(STORED / name, index_col="id") for name in ("features.csv", "scores.csv"))
    votes = pd.read_csv(STORED / "votes.csv").pivot(index="id", columns="source", values="label")
    votes = votes.reindex(features.index).assign(
        good=scores.good,
        angry=np.where(features.note.str.contains("Refund"), 1, -1),
        by_app=np.where(features.channel == "app", 0, -1),
    )
    votes["llm.v2"] = (scores["llm.v2"] >= 0.5).astype(int).where(scores["llm.v2"].notna())
    return votes.fillna(-1).astype(int), scores["llm.v2"]


def assert_window_has(project, votes, soft):
    window = project.window(DAY)
    assert window.sources == sorted(votes)
    for rows in (window.rows, window.training):
        ids = rows.ids().to_pylist()
        assert rows.votes(window.sources).tolist() == votes.loc[ids, window.sources].to_numpy().tolist()
        np.testing.assert_allclose(rows.soft(["llm.v2"])[0], soft[ids], rtol=1e-6)


def formats(project, pattern):
    return sorted(json.loads(path.read_text())["format"] for path in project.folder.glob(f"store/days/*/*/{pattern}"))


def test_it_is_read_whole_and_not_ingested_again(project):
    as_released = project.snapshot()
    assert_window_has(project, *in_the_files())
    assert project.snapshot().items() >= as_released.items()
    assert formats(project, "ingest.json") == formats(project, "rules-*.json") == [1]


def test_an_edit_of_one_rule_keeps_the_votes_of_the_other(project):
    project.path.write_text(project.path.read_text().replace("'app'", "'web'"))
    votes, soft = in_the_files()
    assert_window_has(project, votes.assign(by_app=-1 - votes.by_app), soft)
    assert formats(project, "ingest.json") == [1]
    assert formats(project, "rules-*.json") == [1, 2]


def test_a_changed_file_is_stored_sparsely_with_the_same_votes(project):
    with (project.folder / "votes.csv").open("a") as file:
        file.write("r0,fair,-1\n")
    assert_window_has(project, *in_the_files())
    assert formats(project, "ingest.json") == [2]
    assert not list(project.folder.rglob("soft.parquet"))
