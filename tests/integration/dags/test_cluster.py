"""Pods and Kubeflow, as far as they go without a cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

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
ON_PATH = {"PATH": f"{Path(LABELMILL).parent}{os.pathsep}{os.environ['PATH']}"}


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
        assert (container.get("env") == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]) != trains


@pytest.mark.slow
def test_the_pods_exact_commands_deploy_a_model(project, pods):
    project.write_day(DAYS[0])
    for task in pods.values():
        (container,) = task["pod"]["spec"]["containers"]
        subprocess.run(container["command"] + container["args"], env=os.environ | ON_PATH, cwd="/", check=True)
    assert project.status()["deployed_version"] == "1"


def test_a_missing_gpu_can_be_an_error(project):
    project.configure(train={"require_gpu": True})
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    command = [LABELMILL, "train", "--date", str(DAYS[0]), "-c", project.path]
    done = subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}, capture_output=True, text=True)
    assert (done.returncode, "finds no GPU" in done.stderr) == (2, True)


def test_the_kubeflow_pipeline_has_gpus_on_training_and_no_caching(project, tmp_path):
    assert project.cli("kubeflow", "--output", tmp_path / "pipeline.yaml").exit_code == 0
    pipeline, platform = yaml.safe_load_all((tmp_path / "pipeline.yaml").read_text())
    with_gpu = set()
    for task in pipeline["root"]["dag"]["tasks"].values():
        assert not task["cachingOptions"].get("enableCache")
        executor = pipeline["components"][task["componentRef"]["name"]]["executorLabel"]
        if "accelerator" in pipeline["deploymentSpec"]["executors"][executor]["container"].get("resources", {}):
            with_gpu.add(task["taskInfo"]["name"])
            placed = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][executor]
            assert (placed["nodeSelector"]["labels"], placed["pvcMount"][0]["constant"]) == ({"pool": "gpu"}, "shared")
    assert with_gpu == TRAINING


LOCAL_RUN = """
import sys
from kfp import components, local
local.init(local.SubprocessRunner(use_venv=False), pipeline_root=sys.argv[1])
components.load_component_from_file(sys.argv[2])(date=sys.argv[3])
"""


@pytest.mark.slow
def test_kubeflows_local_runner_deploys_a_model_and_keeps_the_artifacts(project, tmp_path):
    project.write_day(DAYS[0], rows=600, gold=300)
    project.cli("kubeflow", "--output", tmp_path / "pipeline.yaml")
    command = [sys.executable, "-c", LOCAL_RUN, tmp_path / "runs", tmp_path / "pipeline.yaml", str(DAYS[0])]
    subprocess.run(command, env=os.environ | ON_PATH, cwd=tmp_path, check=True)
    assert project.status()["deployed_version"] == "1"
    assert any("Promoted: version 1" in path.read_text() for path in (tmp_path / "runs").rglob("report"))
    assert any("gold_auc_student" in path.read_text() for path in (tmp_path / "runs").rglob("executor_output.json"))
