"""Models that earlier releases trained on columns that are now cleaned differently.

They have declared categories such as None and 1,2, decomposed accents, decimals, durations, timestamps, lists and
structs. `expected/` holds the scores that each release gave.
"""

import json
import shutil
from pathlib import Path

import httpx
import pandas as pd
import pytest

from services import serving
from synthetic import LABELMILL, Project

FOLDER = Path(__file__).with_name("typed-models")


@pytest.fixture(params=sorted(path.name for path in FOLDER.iterdir() if path.is_dir()))
def project(request, tmp_path):
    return Project(shutil.copytree(FOLDER / request.param, tmp_path / "project"))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_predict_keeps_its_scores(project, suffix, tmp_path):
    result = project.cli("predict", FOLDER / f"rows.{suffix}", "-o", tmp_path / "scores.csv")
    assert result.exit_code == 0, result.output
    released = pd.read_csv(project.folder / "expected" / f"{suffix}.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), released, atol=1e-5)


def test_the_server_keeps_its_scores(project):
    with serving([LABELMILL, "serve", "-c", project.path]) as server:
        reply = httpx.post(f"{server.url}/predict", content=(FOLDER / "request.json").read_bytes()).json()
    released = json.loads((project.folder / "expected" / "reply.json").read_text())
    assert reply["scores"] == pytest.approx(released["scores"], abs=1e-5)
