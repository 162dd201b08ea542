"""ONNX Runtime's telemetry is off. Every process here has no network, so that a failure sends nothing either."""

import os
import subprocess
import sys

import pytest

from services import serving, tool
from synthetic import DAYS, LABELMILL
from text_encoders import write_encoder


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def isolated(home):
    """What to put before a command. It clears the environment, as ONNX Runtime is also quiet where it detects CI."""
    offline = [tool("unshare"), "--map-root-user", "--net"]
    if subprocess.run([*offline, "true"], capture_output=True).returncode:
        pytest.skip("this test needs a network namespace")
    kept = [f"{name}={os.environ[name]}" for name in ("PATH", "PYTHONPATH") if name in os.environ]
    return [*offline, "env", "-i", f"HOME={home}", *kept]


def traces(home):
    return sorted(file.name for file in home.glob("**/.onnxruntime/*"))


@pytest.mark.parametrize(
    "imports",
    ["labelmill, onnxruntime", "labelmill_serving, onnxruntime", "labelmill.steps.encode.pretrained.inspection"],
)
def test_no_import_writes_a_device_id(isolated, home, imports):
    subprocess.run([*isolated, sys.executable, "-c", f"import {imports}"], check=True)
    assert traces(home) == []


def test_a_user_can_turn_it_on_and_these_tests_would_see_that(isolated, home):
    command = [sys.executable, "-c", "import labelmill, labelmill_serving"]
    subprocess.run([*isolated, "ORT_DISABLE_TELEMETRY=", *command], check=True)
    assert traces(home) == []
    subprocess.run([*isolated, "ORT_DISABLE_TELEMETRY=0", *command], check=True)
    assert "deviceid" in traces(home)


def test_predicting_and_serving_write_none(isolated, home, two_days):
    rows = two_days.file(DAYS[0], "features.csv")
    subprocess.run([*isolated, LABELMILL, "predict", rows, "-o", home / "scores.csv", "-c", two_days.path], check=True)
    with serving([*isolated, LABELMILL, "serve", "--host", "0.0.0.0", "-c", two_days.path]) as server:
        assert "Serving version 2" in server.output()
    assert traces(home) == []


@pytest.mark.slow
def test_training_with_a_text_encoder_and_mlflow_writes_none(isolated, home, project):
    project.configure(columns={"text_encoder": "tiny"}, mlflow={"tracking_uri": f"sqlite:///{home}/mlflow.db"})
    write_encoder(project.folder / "tiny")
    project.write_day(DAYS[0])
    command = [*isolated, LABELMILL, "run", "--date", str(DAYS[0])]
    log = subprocess.run(command, cwd=project.folder, check=True, capture_output=True, text=True).stderr
    assert (project.status()["deployed_version"], "MLflow was not updated" in log) == ("1", False)
    assert traces(home) == []
