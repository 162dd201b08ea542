"""Airflow's pods, as far as they go without a cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest

from synthetic import DAYS, LABELMILL

TRAINING = {"train_sdm", "train_cvl", "train_vote", "distill"}
KUBERNETES = {
    "image": "labelmill-training:1",
    "claim": "shared",
    "namespace": "ml",
    "secret": "keys",
    "requests": {"cpu": 2, "memory": "4Gi"},
    "node_selector": {"pool": "gpu"},
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
}


@pytest.fixture
def project(project):
    project.configure(kubernetes=KUBERNETES, airflow={"queue": "gpu", "pool": "cards"})
    return project


@pytest.fixture
def pods(project, tmp_path):
    command = [
        sys.executable,
        Path(__file__).with_name("render_pods.py"),
        project.path,
        str(DAYS[0]),
        tmp_path / "pods",
    ]
    subprocess.run(command, env=os.environ | {"AIRFLOW_HOME": str(tmp_path / "airflow")}, check=True)
    return json.loads((tmp_path / "pods").read_text())


def test_pods_fit_kubernetes_schema_and_only_training_asks_for_a_gpu(project, pods):
    assert set(pods) == TRAINING | {"ingest", "validate", "encode", "export", "evaluate", "promote"}
    for name, task in pods.items():
        kubernetes_validate.validate(task["pod"], kubernetes_validate.utils.latest_version(), strict=True)
        spec, trains = task["pod"]["spec"], name in TRAINING
        (container,) = spec["containers"]
        assert container["volumeMounts"][0]["mountPath"] == str(project.folder)
        assert container["resources"].get("limits") == ({"nvidia.com/gpu": "1"} if trains else None)
        assert bool(spec.get("nodeSelector")) == bool(spec.get("tolerations")) == trains
        assert (task["celery"] == ["gpu", "cards"]) == trains
        assert ({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in container["env"]) != trains


def test_a_missing_gpu_can_be_an_error(project):
    project.configure(train={"require_gpu": True})
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    command = [LABELMILL, "train", "--date", str(DAYS[0]), "-c", project.path]
    done = subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}, capture_output=True, text=True)
    assert (done.returncode, "finds no GPU" in done.stderr) == (2, True)


def test_each_of_several_workers_has_one_gpu(project):
    project.configure(kubernetes={"workers": 2, "gpus": 4})
    result = project.cli("status")
    assert (result.exit_code, "Set gpus to 1, and workers to 8" in result.stderr) == (2, True)
