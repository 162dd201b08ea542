"""A window that is too large for memory, in miniature."""

import shutil

import numpy as np

from labelmill.steps.encode import window
from labelmill.store.trained import SCORES, TRAIN
from labelmill.store.window import open_window
from labelmill_models import dataset
from labelmill_models.nn import defaults, shard
from synthetic import DAYS, Project


def train(project):
    result = project.cli("train", "--date", DAYS[0])
    assert result.exit_code == 0, result.stderr
    return TRAIN["sdm"].require(project.config, DAYS[0])


def test_blocks_whose_bookkeeping_waits_on_disk_give_the_same_model(project, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_ROWS", 512)
    monkeypatch.setattr(defaults, "STEPS", 60)
    monkeypatch.setattr(defaults, "BAG_STEPS", 60)
    project.write_day(DAYS[0], rows=2000)
    rows = len(open_window(project.config, project.check(DAYS[0])).training)
    from_memory = train(Project(shutil.copytree(project.folder, tmp_path / "copy")))

    monkeypatch.setattr(window, "PIECE_ROWS", (256, 256))
    monkeypatch.setattr(shard, "CPU_BYTES", 0)
    monkeypatch.setattr(shard, "GPU_BYTES", 0)
    from_disk = train(project)

    assert from_disk.result.rows == rows > 3 * 512
    expected, scores = (np.load(output.folder / SCORES)["proxy_auc"] for output in (from_memory, from_disk))
    assert len(set(scores)) > 100
    assert np.array_equal(scores, expected)
