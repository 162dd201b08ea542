"""Each extra as users resolve it, at its newest versions and at its stated minimums.

The airflow extra runs its DAG in dags/test_api_server.py.
"""

import contextlib
import functools
import http.server
import json
import re
import sys
import threading
import tomllib

import httpx
import numpy as np
import pandas as pd
import pytest
import s3fs
import sqlalchemy as sa
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from environments import RESOLUTIONS, ROOT, installed, uv
from labelmill.metrics.auc import auc
from services import PASSWORD, minio, postgresql, serving
from synthetic import DAYS, make_arrays, make_rows
from text_encoders import mock_hub, token_vectors, unit, write_encoder

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FIT_ON_JAX = """
import numpy as np
from labelmill_models import SDM

data = np.load("data.npz")
SDM().fit(data["features"], data["votes"]).save("sdm.keras")
np.save("scores.npy", SDM.load("sdm.keras").predict_proba(data["features"])[:, 1])
"""
EMBED = """
import sys
from types import SimpleNamespace

import numpy as np
from labelmill import load_config
from labelmill.steps.encode.pretrained.pinning import pin_text_encoder
from labelmill.store.text_encoder import pin_folder
from labelmill_serving.embedding.embedder import open_embedder

config = load_config(sys.argv[1])
pin = pin_text_encoder(config, SimpleNamespace(kinds={"note": "text"}), "team/tiny")
np.save("vector.npy", open_embedder(pin, pin_folder(config)).embed(["refund now"])[0])
"""


def test_the_pins_have_every_extra_but_gpu_and_so_no_cuda():
    pins = (ROOT / "requirements.txt").read_text()
    (pinned,) = re.findall(r"PINNED_EXTRAS := (.*)", (ROOT / "Makefile").read_text())
    assert set(pinned.split()) == set(EXTRAS) - {"gpu"}
    assert "nvidia" not in pins


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.slow) for name in RESOLUTIONS])
def versions(request):
    return request.param


@pytest.fixture
def install(versions):
    """`install(extra)` gives an environment that has it. A stated minimum must be one that can be installed."""
    with contextlib.ExitStack() as stack:

        def with_extra(extra, *others):
            environment = stack.enter_context(installed(",".join([extra, *others]), versions))
            found = environment.versions()
            for wanted in map(Requirement, EXTRAS[extra] if extra else PROJECT["dependencies"]):
                version = found[canonicalize_name(wanted.name)]
                for bound in wanted.specifier:
                    if versions == "minimum" and bound.operator == ">=":
                        assert f"{version}.".startswith(f"{bound.version}."), f"{wanted} resolves to {version}"
            return environment

        yield with_extra


def ingest(environment, project, **options):
    """Ingests the first day, and checks that the 400 rows of `write_day` came."""
    output = environment.run("labelmill", "ingest", "--date", DAYS[0], "-c", project.path, **options)
    assert "400 rows" in output


def test_the_base_install_reads_files_predicts_and_serves(install, trained, tmp_path):
    environment = install("")
    labelmill = functools.partial(environment.run, "labelmill", cwd=trained.folder)
    assert "Run the whole day" in labelmill("--help")
    assert "--output" in labelmill("predict", "--help")
    assert "Missing option '--date'" in labelmill("ingest", status=2)
    assert "big_spender" in labelmill("rules")
    assert "version 2" in labelmill("status").lower()

    features = make_rows(50)[0].replace("free", "gratuité")
    features.to_parquet(tmp_path / "rows.parquet")
    features.to_csv(tmp_path / "rows.csv", index=False, encoding="cp1252")
    features.to_excel(tmp_path / "rows.xlsx", index=False)
    features.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    assert trained.cli("predict", tmp_path / "rows.parquet", "-o", tmp_path / "expected.csv").exit_code == 0
    expected = pytest.approx(pd.read_csv(tmp_path / "expected.csv").score.tolist(), abs=1e-5)
    for rows in tmp_path.glob("rows.*"):
        labelmill("predict", rows, "-o", tmp_path / "scores.csv")
        assert pd.read_csv(tmp_path / "scores.csv").score.tolist() == expected

    with serving([environment.labelmill, "serve", "-c", trained.path], env=environment.variables) as server:
        rows = json.loads(features.drop(columns="id").to_json(orient="records"))
        assert httpx.post(f"{server.url}/predict", json={"rows": rows}).json()["scores"] == expected
        assert "labelmill_score" in httpx.get(f"{server.url}/metrics").text


def test_train_goes_from_init_to_a_deployed_model(install, project):
    labelmill = functools.partial(install("train").run, "labelmill", cwd=project.folder)
    project.write_day(DAYS[0], rows=1000, gold=400)
    project.path.unlink()
    labelmill("init")
    labelmill("run", "--date", DAYS[0])
    (promotion,) = project.status()["history"]
    assert all(promotion["auc"][model] > 0.75 for model in ("student", "cvl", "vote"))
    labelmill("suggest")


def test_gpu_resolves_to_train_and_cudas_libraries(versions):
    """They are not installed: they are gigabytes, and of no use without a GPU."""
    target = ["--python", sys.executable, "--python-platform", "x86_64-manylinux_2_36"]
    resolution = ["--extra", "gpu", "--resolution", RESOLUTIONS[versions]]
    pins = uv("pip", "compile", ROOT / "pyproject.toml", *target, *resolution)
    assert all(f"\n{name}" in pins for name in ("tensorflow==", "tf2onnx==", "nvidia-cudnn", "nvidia-cublas"))


def test_jax_fits_an_estimator_without_tensorflow(install, tmp_path):
    environment = install("jax")
    assert "tensorflow" not in environment.versions()
    features, votes, truth = make_arrays()
    np.savez(tmp_path / "data.npz", features=features, votes=votes)
    environment.run("python", "-c", FIT_ON_JAX, env={"KERAS_BACKEND": "jax"}, cwd=tmp_path)
    assert auc(truth, np.load(tmp_path / "scores.npy")) > 0.9


def test_text_fetches_an_encoder_and_embeds_with_it(install, project, tmp_path):
    environment = install("text")
    project.configure(columns={"text_encoder": "team/tiny"})
    with mock_hub() as hub:
        hub.commits["a" * 40] = write_encoder(tmp_path / "tiny")
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hub"}
        environment.run("python", "-c", EMBED, project.path, env=variables, cwd=tmp_path)
    assert np.load(tmp_path / "vector.npy") == pytest.approx(unit(token_vectors("refund now").mean(axis=0)), abs=1e-6)


def test_kubeflow_compiles_a_pipeline_in_which_a_blocked_day_has_its_report(install, trained, tmp_path):
    environment = install("kubeflow", "train")  # as in the training image
    environment.run("labelmill", "kubeflow", "--output", tmp_path / "pipeline.yaml", "-c", trained.path)
    trained.write(DAYS[2], features=trained.write_day(DAYS[2])[0].drop(columns="plan"))
    trained.configure(validation={"tfdv": "skip"})
    run = ROOT / "tests" / "integration" / "dags" / "run_kubeflow.py"
    log = environment.run("python", run, trained.path, tmp_path / "runs", DAYS[2], status=1, cwd=tmp_path)
    assert "blocked: the validate task has the reason" in log
    (report,) = (tmp_path / "runs").rglob("report")
    assert "Blocked" in report.read_text()
    assert trained.status()["history"][-1]["action"] == "blocked"


def test_mlflow_follows_a_rollback(install, trained, tmp_path):
    environment = install("mlflow")
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    trained.configure(mlflow={"tracking_uri": uri})
    options = {"env": {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": uri}, "cwd": tmp_path}
    assert "MLflow was not updated" not in environment.run("labelmill", "rollback", "-c", trained.path, **options)
    ask = "import mlflow; print(mlflow.MlflowClient().get_model_version_by_alias('churn', 'champion').tags)"
    assert "'labelmill_version': '1'" in environment.run("python", "-c", ask, **options)


def test_http_reads_a_day_from_a_site(install, project):
    environment = install("http")
    project.write_day(DAYS[0])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project.folder / "data")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}"
        project.configure(data={name: f"{url}/{{date}}/{name}.csv" for name in ("features", "votes")})
        ingest(environment, project)
        site.shutdown()


def test_sql_reads_a_day_from_postgresql(install, project):
    environment = install("sql")
    with postgresql() as port:
        url = f"postgresql://labelmill:{PASSWORD}@127.0.0.1:{port}/postgres"
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        for name, table in zip(("features", "votes"), make_rows(400), strict=False):
            table.to_sql(name, engine, index=False)
            project.configure(data={name: {"sql": f"select * from {name} where :date >= date '2026-01-01'"}})
        ingest(environment, project, env={"LABELMILL_DATABASE_URL": url})


def test_s3_reads_a_day_from_a_bucket(install, project, tmp_path):
    environment = install("s3")
    project.write_day(DAYS[0])
    project.configure(data={name: f"s3://rules/{{date}}/{name}.*" for name in ("features", "votes")})
    with minio(tmp_path) as variables:
        storage = s3fs.S3FileSystem(key=PASSWORD, secret=PASSWORD, endpoint_url=variables["AWS_ENDPOINT_URL"])
        storage.mkdir("rules")
        storage.put(str(project.folder / "data" / str(DAYS[0])), f"rules/{DAYS[0]}", recursive=True)
        ingest(environment, project, env=variables)


def test_demo_writes_its_project(install, tmp_path):
    environment = install("demo")
    environment.run("labelmill", "demo", tmp_path / "demo", "--no-replay")
    assert "rows" in environment.run("labelmill", "ingest", "--date", "2013-06-01", cwd=tmp_path / "demo")
