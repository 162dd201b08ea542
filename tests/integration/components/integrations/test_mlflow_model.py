"""What `mlflow.pyfunc` makes of a logged version."""

import datetime as dt
import json
import sys

import httpx
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import labelmill
from environments import PINNED, Environment, uv
from labelmill.integrations.mirrors import update_mirrors
from labelmill.integrations.mlflow_model import save_model
from labelmill_serving.columns import KINDS
from labelmill_serving.threshold import LEVELS, Target, Threshold
from mixed_columns import DECLARED, make_table, make_votes
from services import free_port, listening, running, wait_for
from synthetic import DAYS, Project, make_rows
from text_encoders import write_encoder

ROWS = {
    "id": ["a", "b", "c", "d"],
    "note": ["Refund now", None, np.nan, ""],
    "amount": [120, 80, 100, 95],
    "age": [30, None, np.nan, 51.0],
    "plan": ["pro", None, "NA", "unheard of"],
    "unused": [{"a": 1}, None, None, None],
}
FRAMES = {
    "inferred": lambda frame: frame,
    "objects": lambda frame: pd.DataFrame(ROWS, frame.index, dtype=object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype({"plan": "category", "age": "float32"}),
    "numbers as text": lambda frame: frame.astype({"amount": str}),
    "only missing": lambda frame: frame.assign(age=None, plan=np.nan, note=None),
    "one row": lambda frame: frame[1:2],
    "no rows": lambda frame: frame[:0],
}


@pytest.fixture(scope="module")
def mlflow():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        yield mlflow


@pytest.fixture(scope="module")
def saved(mlflow, two_days, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow") / "model"
    save_model(two_days.repository, "2", folder)
    return folder


@pytest.fixture(scope="module")
def model(mlflow, saved):
    return mlflow.pyfunc.load_model(str(saved))


def assert_as_predict(model, project, frame):
    answers = model.predict(frame)
    pd.testing.assert_frame_equal(answers, labelmill.predict(project.config, frame).drop(columns="id"), atol=1e-7)
    signature = model.metadata.get_output_schema()
    assert signature.input_names() == list(answers)
    return answers


@pytest.mark.parametrize("kind", FRAMES)
def test_an_ordinary_frame_gets_predicts_scores(model, two_days, kind):
    assert_as_predict(model, two_days, FRAMES[kind](pd.DataFrame(ROWS, index=[7, 3, 3, 1])))


def test_every_way_to_be_missing_scores_alike(model):
    rows = [{"amount": 100, "age": gap, "plan": gap, "note": gap} for gap in (None, np.nan, pd.NA, "")]
    assert model.predict(pd.DataFrame(rows))["score"].nunique() == 1


def test_a_missing_column_and_a_bad_value_are_named(mlflow, model):
    with pytest.raises(mlflow.MlflowException, match=r"missing inputs \['plan'\]"):
        model.predict(pd.DataFrame(ROWS).drop(columns="plan"))
    with pytest.raises(labelmill.InputError, match="amount"):
        model.predict(pd.DataFrame(ROWS).assign(amount="plenty"))


def test_the_folder_has_the_onnx_file_and_no_pickle_and_no_rows(mlflow, saved, two_days):
    assert (saved / "model.onnx").read_bytes() == (two_days.repository.folder("2") / "model.onnx").read_bytes()
    assert mlflow.onnx.load_model(str(saved)).graph.output[0].name == "score"
    assert not {file.suffix for file in saved.rglob("*")} & {".pkl", ".npy", ".parquet"}
    assert "labelmill" not in (saved / "requirements.txt").read_text()


def test_many_classes(mlflow, four_classes, tmp_path):
    save_model(four_classes.repository, four_classes.repository.require_deployed(), tmp_path / "model")
    frame = pd.read_csv(four_classes.file(DAYS[0], "features.csv"))[:50]
    answers = assert_as_predict(mlflow.pyfunc.load_model(str(tmp_path / "model")), four_classes, frame)
    assert list(answers.filter(like="score_")) == [f"score_{name}" for name in four_classes.config.data.classes]
    assert answers["label"].nunique() > 1


@pytest.mark.slow
def test_every_kind_of_column_and_a_text_encoder(mlflow, tmp_path):
    columns = DECLARED | {"text_encoder": "tiny", "categorical": [*DECLARED["categorical"], "account"]}
    project = Project.create(tmp_path / "project", columns=columns, train={"baselines": []})
    write_encoder(project.folder / "tiny")
    table, truth = make_table(1000, seed=0)
    table = table.append_column("account", [[10**12 + int(side) for side in truth]])
    pq.write_table(table, project.file(DAYS[0], "features.parquet"))
    pq.write_table(make_votes(table["id"], truth), project.file(DAYS[0], "votes.parquet"))
    project.run(DAYS[0])
    assert {column.kind for column in project.repository.metadata("1").columns} == set(KINDS)
    save_model(project.repository, "1", tmp_path / "model")
    assert "tokenizers" in (tmp_path / "model" / "requirements.txt").read_text()
    model = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    with_gaps = table.take([*range(40), None])
    frame = with_gaps.to_pandas()
    flat = with_gaps.flatten().to_pandas()
    typed = with_gaps.to_pandas(types_mapper=pd.ArrowDtype)
    for rows in (frame, frame[:40], flat, typed, pd.DataFrame(with_gaps.to_pylist())):
        assert_as_predict(model, project, rows)


@pytest.mark.slow
def test_an_earlier_releases_champion_is_mended_and_its_tags_follow_the_threshold(
    mlflow, trained, tmp_path, monkeypatch
):
    import onnx

    monkeypatch.chdir(tmp_path)
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    trained.configure(mlflow={"tracking_uri": uri})
    client = mlflow.MlflowClient(uri, uri)
    file = trained.repository.folder("2") / "model.onnx"
    mlflow.onnx.save_model(onnx.load(file), "old", pip_requirements=["onnx"], save_as_external_data=False)
    client.create_registered_model("churn")
    tags = {"labelmill_version": "2", "sha256": trained.repository.metadata("2").sha256}
    old = client.create_model_version("churn", str(tmp_path / "old"), tags=tags)
    client.set_registered_model_alias("churn", "champion", old.version)

    def champion(value):
        target, percentiles = Target(measure="flag_rate", value=0.02), list(LEVELS / 100)
        with trained.repository.edit() as history:
            history.thresholds["2"] = Threshold(
                version="2", target=target, value=value, date=dt.date.min, rows=9, percentiles=percentiles, key=""
            )
        assert update_mirrors(trained.config) == []
        return client.get_model_version_by_alias("churn", "champion")

    assert [champion(value).tags.get("threshold") for value in (0.8, 0.6, None)] == ["0.8", "0.6", None]
    assert (champion(0.7).tags["threshold_of"], len(client.search_model_versions())) == ("score", 2)
    assert_as_predict(mlflow.pyfunc.load_model(champion(0.7).source), trained, pd.DataFrame(ROWS))


@pytest.mark.slow
def test_mlflows_own_server_gives_the_same_scores(saved, two_days, tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", saved, "--env-manager", "local"]
    frame = pd.DataFrame(ROWS)
    with running([*command, "--host", "127.0.0.1", "--port", port], PINNED.variables, cwd=tmp_path):
        wait_for(lambda: listening(port), 120)
        body = {"dataframe_records": json.loads(frame.to_json(orient="records"))}
        answers = httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60).json()["predictions"]
    assert [row["score"] for row in answers] == pytest.approx(labelmill.predict(two_days.config, frame)["score"])


@pytest.mark.slow
def test_it_loads_with_its_requirements_alone_where_labelmill_is_not_installed(saved, two_days, tmp_path):
    environment = Environment(tmp_path / "venv")
    uv("venv", "--no-project", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", environment.python, "-r", saved / "requirements.txt")
    assert "labelmill" not in environment.versions()
    frame, _, _ = make_rows(20)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    code = (
        f"import mlflow, pandas; mlflow.pyfunc.load_model('{saved}').predict(pandas.read_csv('rows.csv')).to_csv('out')"
    )
    environment.run("python", "-c", code, cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path})
    assert pd.read_csv(tmp_path / "out")["score"].tolist() == pytest.approx(
        labelmill.predict(two_days.config, frame)["score"]
    )
    assert not list(tmp_path.glob("Microsoft"))
