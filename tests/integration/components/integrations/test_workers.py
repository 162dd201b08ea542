"""Training under tf.distribute."""

import contextlib
import json
import shutil

import numpy as np
import pytest

from labelmill.metrics.auc import auc
from labelmill.store.encoded import ENCODE
from labelmill.store.encoded_rows import ROWS_FILE
from labelmill.store.trained import TRAIN
from labelmill.store.window import open_window
from services import free_port, running, wait_for
from synthetic import DAYS, LABELMILL, Project


def test_a_bad_tf_config_is_a_plain_error(project, monkeypatch):
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {}}')
    result = project.cli("train", "--date", DAYS[0])
    assert (result.exit_code, "TF_CONFIG" in result.stderr) == (2, True)


def test_only_the_first_worker_checks_every_row(trained, monkeypatch):
    date = trained.repository.metadata(trained.repository.history().deployed).date
    damaged = ENCODE.require(trained.config, date).folder / ROWS_FILE
    damaged.write_bytes(damaged.read_bytes()[::-1])
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    for index, is_encoded_again in ((1, False), (0, True)):
        place = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        monkeypatch.setenv("TF_CONFIG", json.dumps(place))
        assert trained.cli("train", "--date", date).exit_code == 0  # it is up to date, so no worker is called
        assert damaged.exists() != is_encoded_again


@contextlib.contextmanager
def two_workers(project):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    command = [LABELMILL, "train", "--date", DAYS[0], "-c", project.path]
    with contextlib.ExitStack() as stack:
        places = (json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2))
        yield [stack.enter_context(running(command, {"TF_CONFIG": place})) for place in places]


@pytest.mark.slow
def test_a_killed_worker_fails_the_step_and_the_rerun_matches_one_worker(project, tmp_path):
    project.write_day(DAYS[0], rows=6000, gold=2000)
    gold = open_window(project.config, project.check(DAYS[0])).for_the_gate["gold_auc"].gold
    alone = Project(shutil.copytree(project.folder, tmp_path / "alone"))
    with two_workers(project) as (first, second):
        wait_for(lambda: "round" in second.output() or second.poll() is not None, 200)
        second.kill()
        assert first.wait(200) == 1, first.output()
        assert "lost touch with another worker" in first.output()
        assert "Traceback" not in first.output()
    assert TRAIN["sdm"].find(project.config, DAYS[0]) is None

    with two_workers(project) as workers:
        assert [worker.wait(400) for worker in workers] == [0, 0], workers[0].output()
        assert "WARNING:tensorflow" not in workers[0].output()
    assert alone.cli("train", "--date", DAYS[0]).exit_code == 0
    two, one = (TRAIN["sdm"].require(p.config, DAYS[0]) for p in (project, alone))
    aucs = [100 * auc(gold, np.load(output.folder / "scores.npz")["gold_auc"]) for output in (two, one)]
    print("AUC on two workers and on one:", aucs)
    assert two.result.device.endswith("x 2")
    assert aucs[0] == pytest.approx(aucs[1], abs=0.5)
