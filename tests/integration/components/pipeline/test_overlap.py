"""The baselines train beside SDM, TFDV works beside the imports, and nothing but the time shows it."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from labelmill.integrations.tensorflow import import_tensorflow
from labelmill.pipeline import overlap
from labelmill.pipeline.training import train
from labelmill.steps.encode.step import encode
from labelmill.store.trained import DISTILL, SCORES, TRAIN, Failure
from labelmill_models import CVL, SDM
from labelmill_models.nn import tensorflow_backend
from synthetic import DAYS, LABELMILL, Project

PATIENCE_SECONDS = 120


@pytest.fixture
def day(project, monkeypatch):
    if import_tensorflow().config.list_physical_devices("GPU"):
        pytest.skip("fits do not overlap on a GPU")
    monkeypatch.setattr(overlap, "_cores", lambda: 2)
    project.write_day(DAYS[0], rows=200)
    return project


def scores(project):
    slots = [*TRAIN.values(), DISTILL]
    return [np.load(slot.require(project.config, DAYS[0]).folder / SCORES)["proxy_auc"].tolist() for slot in slots]


def steps_logged(project):
    result = project.cli("run", "--date", DAYS[0])
    assert result.exit_code == 0, result.output
    return [line.split(":")[0] for line in result.stderr.splitlines() if ": round " not in line]


def test_scores_and_log_are_those_of_one_fit_after_another(day, tmp_path, monkeypatch):
    one_by_one = Project(shutil.copytree(day.folder, tmp_path / "copy"))
    both_started = threading.Barrier(2, timeout=PATIENCE_SECONDS)

    def meeting_first(fit):
        def fit_when_both_started(*arguments):
            both_started.wait()
            return fit(*arguments)

        return fit_when_both_started

    with monkeypatch.context() as patch:
        for estimator in (SDM, CVL):
            patch.setattr(estimator, "_fit", meeting_first(estimator._fit))
        log = steps_logged(day)
    assert not overlap.baselines_can_overlap(day.config, DAYS[0])  # now that they are done
    monkeypatch.setattr(overlap, "_cores", lambda: 1)
    assert steps_logged(one_by_one) == log
    assert scores(one_by_one) == scores(day)


def test_modules_imported_ahead_exist_and_one_that_fails_does_not_end_the_day(day, monkeypatch):
    assert all(importlib.util.find_spec(name) for name in overlap.LATER_MODULES)
    monkeypatch.setattr(overlap, "LATER_MODULES", ("labelmill.no_such_module",))
    outcome = day.run(DAYS[0])
    assert outcome["status"] == "promoted"
    assert None not in [outcome["auc"][name] for name in ("cvl", "vote")]


def test_a_baseline_that_xla_compiles_can_keep_to_its_own_thread(day, monkeypatch):
    monkeypatch.setattr(tensorflow_backend, "XLA_PAYS_FROM", 0)
    day.check(DAYS[0])
    assert not isinstance(train(day.config, DAYS[0], "cvl").result, Failure)


def test_fits_overlap_only_with_the_cores_and_the_memory_to_themselves(day, monkeypatch):
    day.check(DAYS[0])
    encode(day.config, DAYS[0])
    assert overlap.baselines_can_overlap(day.config, DAYS[0])
    cluster = {"cluster": {"worker": ["localhost:1", "localhost:2"]}, "task": {"type": "worker", "index": 0}}
    obstacles = [
        lambda patch: patch.setattr(overlap, "_cores", lambda: 1),
        lambda patch: patch.setattr(overlap, "MAX_OVERLAP_BYTES", 1000),
        lambda patch: patch.setenv("TF_CONFIG", json.dumps(cluster)),
        lambda patch: patch.setattr(import_tensorflow().config, "list_physical_devices", lambda kind: ["a GPU"]),
    ]
    for obstacle in obstacles:
        with monkeypatch.context() as patch:
            obstacle(patch)
            assert not overlap.baselines_can_overlap(day.config, DAYS[0])


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(
    ("is_command", "ignored", "expected"), [(True, ["note"], "1"), (True, [], None), (False, ["note"], None)]
)
def test_only_the_command_limits_threads_and_only_for_a_narrow_network(day, monkeypatch, is_command, ignored, expected):
    day.configure(columns={"ignore": ignored})
    day.check(DAYS[0])
    encode(day.config, DAYS[0])
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(overlap, "process_is_ours", lambda: is_command)
    with threadpool_limits(2, "blas"):
        overlap.limit_threads(day.config, DAYS[0])
        assert blas_threads() == {1 if expected else 2}
    assert os.environ.get("TF_NUM_INTRAOP_THREADS") == expected


def test_a_users_own_thread_counts_stand(day, monkeypatch):
    day.configure(columns={"ignore": ["note"]})
    day.check(DAYS[0])
    encode(day.config, DAYS[0])
    monkeypatch.setattr(os, "environ", {"OPENBLAS_NUM_THREADS": "2", "TF_NUM_INTRAOP_THREADS": "2"})
    monkeypatch.setattr(overlap, "process_is_ours", lambda: True)
    with threadpool_limits(2, "blas"):
        overlap.limit_threads(day.config, DAYS[0])
        assert blas_threads() == {2}
    assert os.environ["TF_NUM_INTRAOP_THREADS"] == "2"


@pytest.mark.slow
def test_ctrl_c_stops_both_fits_and_leaves_no_draft(day):
    store = day.config.store_path
    command = [LABELMILL, "run", "--date", str(DAYS[0])]
    with subprocess.Popen(command, cwd=day.folder, stderr=subprocess.PIPE, text=True) as process:
        while len(list(store.glob("days/*/*/train-*.draft"))) < 2:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert (process.returncode, "Traceback" in errors, "baseline failed" in errors) == (130, False, False)
    assert not list(store.glob("days/*/*/train-*"))
    assert None not in [day.run(DAYS[0])["auc"][name] for name in ("cvl", "vote")]


def test_an_interrupt_while_tfdv_answers_leaves_no_stale_answer_for_the_next_day(project, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    project.configure(validation={"tfdv": "require"})
    project.write_day(DAYS[0], rows=600)
    with monkeypatch.context() as patch:
        patch.setattr(overlap, "import_tensorflow", interrupt)
        assert project.cli("run", "--date", DAYS[0]).exit_code == 130
    assert project.check(DAYS[0]).tfdv
    features, _, _ = project.write_day(DAYS[1], rows=600)
    project.write(DAYS[1], features=features.assign(plan="other " + features["plan"]))
    assert "plan" in [finding.subject for finding in project.check(DAYS[1]).findings if finding.origin == "tfdv"]


def test_a_day_that_is_refused_does_not_wait_for_tfdv_to_be_installed(project, tmp_path):
    project.configure(validation={"tfdv": "require"})
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "LABELMILL_TFDV_PYTHON": ""}
    done = subprocess.run([LABELMILL, "run", "--date", str(DAYS[0]), "-c", project.path], env=environment, check=False)
    assert done.returncode == 2
    assert not (tmp_path / "cache" / "labelmill").exists()
