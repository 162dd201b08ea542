"""The container files. No image is built here: their commands run in a clean virtual environment instead."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from dockerfile_parse import DockerfileParser

from services import serving, tool
from synthetic import DAYS

ROOT = Path(__file__).parent.parent.parent


def stage(name):
    """A stage's instructions, as (instruction, value) pairs."""
    with (ROOT / "Dockerfile").open("rb") as stream:
        lines = [(line["instruction"], line["value"]) for line in DockerfileParser(fileobj=stream).structure]
    starts = [place for place, (instruction, _) in enumerate(lines) if instruction == "FROM"]
    (start,) = (place for place in starts if lines[place][1].endswith(f" AS {name}"))
    return lines[start : next((place for place in starts if place > start), None)]


def test_the_manifest_fits_kubernetes_schema_and_the_image():
    deployment, service = yaml.safe_load_all((ROOT / "deploy" / "serving.yaml").read_text())
    for resource in (deployment, service):
        kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)
    pod, image = deployment["spec"]["template"]["spec"], dict(stage("serving"))
    assert str(pod["containers"][0]["ports"][0]["containerPort"]) == image["EXPOSE"]
    assert str(pod["securityContext"]["runAsUser"]) == image["USER"] != "0"


def test_the_training_image_looks_for_gkes_driver_and_shares_airflows_group():
    image = dict(stage("training"))
    variables = dict(pair.split("=") for pair in image["ENV"].split())
    assert variables["LD_LIBRARY_PATH"] == "/usr/local/nvidia/lib64"
    assert "NVIDIA_VISIBLE_DEVICES" not in variables
    assert image["USER"] == "10001:0"


@pytest.mark.parametrize("name", ["serving", "training"])
def test_an_image_turns_onnx_runtimes_telemetry_off_for_any_program(name):
    assert "ORT_DISABLE_TELEMETRY=1" in dict(stage(name))["ENV"].split()


@pytest.mark.slow
def test_the_compose_file_is_valid():
    output = subprocess.check_output([tool("docker-compose"), "--profile", "train", "config"], cwd=ROOT)
    assert {service["build"]["target"] for service in yaml.safe_load(output)["services"].values()} == {
        "serving",
        "training",
    }


def build(name, folder):
    """Run the wheel stage and one other under `folder`. Returns the environment that the image would have."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    (folder / "src").mkdir()
    search = f"{folder / 'venv' / 'bin'}{os.pathsep}{os.defpath}"
    environment = os.environ | {"PATH": search, "TENSORFLOW": "tensorflow"}  # CUDA's wheels are gigabytes
    for instruction, value in stage("wheel") + stage(name):
        value = re.sub(r"--mount=\S+", "", value).replace("/dist", f"{folder}/dist").replace("/opt/", f"{folder}/")
        if instruction == "COPY":
            for source in value.split()[:-1]:
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, folder / "src" / source)
        elif instruction == "ENV":
            environment |= dict(pair.split("=") for pair in value.split())
        elif instruction == "RUN" and not value.startswith("useradd"):
            subprocess.run(value, shell=True, cwd=folder / "src", env=environment, check=True)
    shutil.rmtree(folder / "src")
    return environment


@pytest.mark.slow
def test_the_serving_images_commands(trained, tmp_path):
    environment, image = build("serving", tmp_path), dict(stage("serving"))
    assert not [
        *tmp_path.glob("venv/lib/*/site-packages/tensorflow*"),
        *tmp_path.glob("venv/lib/*/site-packages/*airflow*"),
    ]
    environment |= {"LABELMILL_REPOSITORY": trained.repository.path.parent, "LABELMILL_HOST": "127.0.0.1"}
    with serving(json.loads(image["ENTRYPOINT"]) + json.loads(image["CMD"]), env=environment, cwd=tmp_path) as server:
        check = json.loads(image["HEALTHCHECK"].partition("CMD")[2].replace("8000", server.url.rpartition(":")[2]))
        assert subprocess.run(check, env={"PATH": environment["PATH"]}).returncode == 0
    assert subprocess.run(check, env={"PATH": environment["PATH"]}).returncode == 1


@pytest.mark.slow
def test_the_training_images_commands(project, tmp_path):
    environment = build("training", tmp_path) | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    project.configure(validation={"tfdv": "require"})
    project.write_day(DAYS[0])
    command = [*json.loads(dict(stage("training"))["ENTRYPOINT"]), "run", "--date", str(DAYS[0])]
    subprocess.run(command, cwd=project.folder, env=environment, check=True)
    assert project.status()["deployed_version"] == "1"
    assert not (tmp_path / "cache" / "labelmill").exists()  # TFDV was built in
