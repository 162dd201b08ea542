"""Object storage and MLflow, against real servers on loopback."""

import subprocess
import sys

import pytest
import s3fs

from labelmill.steps.ingest.step import ingest
from services import free_port, listening, running, tool, wait_for
from synthetic import DAYS, LABELMILL


@pytest.mark.slow
def test_inputs_can_be_on_s3(project, tmp_path, monkeypatch):
    project.write_day(DAYS[0], gold=100)
    local, port = ingest(project.config, DAYS[0]).result, free_port()
    endpoint, secret = f"http://127.0.0.1:{port}", "only-for-this-test"
    keys = {"AWS_ACCESS_KEY_ID": secret, "AWS_SECRET_ACCESS_KEY": secret, "AWS_ENDPOINT_URL": endpoint}
    for name, value in (keys | {"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1"}).items():
        monkeypatch.setenv(name, value)
    project.configure(
        store="remote", data={name: f"s3://rules/{{date}}/{name}.*" for name in ("features", "votes", "gold")}
    )

    def ingest_day(day):
        return subprocess.run(
            [LABELMILL, "ingest", "--date", str(day), "-c", project.path], capture_output=True, text=True
        )

    settings = {"MINIO_ROOT_USER": secret, "MINIO_ROOT_PASSWORD": secret, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [
        tool("minio"),
        "server",
        tmp_path / "s3",
        "--address",
        f"127.0.0.1:{port}",
        "--certs-dir",
        tmp_path / "certs",
    ]
    with running(command, settings) as server:
        wait_for(lambda: "API:" in server.output())
        storage = s3fs.S3FileSystem(key=secret, secret=secret, endpoint_url=endpoint)
        storage.mkdir("rules")
        storage.put(str(project.file(DAYS[0], "votes.csv").parent), f"rules/{DAYS[0]}", recursive=True)
        assert ingest_day(DAYS[0]).returncode == 0
        assert ingest(project.config, DAYS[0]).result == local
        assert ingest_day(DAYS[1]).returncode == 2
    outage = ingest_day(DAYS[0])
    assert (outage.returncode, "cannot reach" in outage.stderr, "Traceback" in outage.stderr) == (1, True, False)


@pytest.mark.slow
def test_mlflow_follows_the_deployed_version_and_an_outage_stops_nothing(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow
    import onnx

    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    trained.configure(mlflow={"tracking_uri": uri}, train={"baselines": []})
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{tmp_path}/mlflow.db"]
    with running(command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=tmp_path):
        wait_for(lambda: listening(port), 180)
        client = mlflow.MlflowClient(uri, uri)
        assert trained.run(DAYS[1])["warnings"] == trained.run(DAYS[1])["warnings"] == trained.outcomes[1]["warnings"]
        (run,) = client.search_runs([client.get_experiment_by_name("churn").experiment_id])
        assert run.data.metrics["gold_auc_student"] == trained.outcomes[1]["auc"]["student"]
        assert (run.data.params["preset"], run.data.tags["status"]) == ("default", "promoted")
        assert "report/report.html" in [file.path for file in client.list_artifacts(run.info.run_id, "report")]
        for version in "21":
            champion = client.get_model_version_by_alias("churn", "champion")
            assert champion.tags["labelmill_version"] == version
            fetched = client.download_artifacts(champion.run_id, "model/model.onnx", str(tmp_path))
            assert onnx.load(fetched) == onnx.load(trained.repository.folder(version) / "model.onnx")
            trained.cli("rollback")
    trained.cli("resume")
    trained.write_day(DAYS[2])
    outcome = trained.run(DAYS[2])
    assert (outcome["status"], "MLflow was not updated" in outcome["warnings"][-1]) == ("promoted", True)
