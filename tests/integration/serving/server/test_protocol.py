import gzip
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import onnxruntime as ort
import pandas as pd
import pyarrow as pa
import pytest
import tritonclient.http as triton
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from labelmill import predict
from labelmill.store.encoded import ENCODER
from labelmill.store.encoder import Encoder
from labelmill.store.trained import DISTILL
from labelmill_models import Student
from services import serving
from synthetic import DAYS, LABELMILL

ROWS = [
    {"amount": 131.5, "age": 30, "plan": "pro", "note": "Refund now word3"},
    {"amount": None, "age": None, "plan": None, "note": None},
    {"amount": 1e30, "age": -1e300, "plan": "unheard of", "note": ""},
    {"amount": 90, "age": 44.5, "plan": "免费", "note": "ВЕРНИТЕ деньги 退款 🙂 " * 30 + "thanks"},
]
INFER = "/v2/models/churn/infer"


@pytest.fixture(scope="module")
def server(two_days):
    one_core = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    with serving([LABELMILL, "serve", "-c", two_days.path], **(one_core if sys.platform == "linux" else {})) as process:
        yield process


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url) as client:
        yield client


@pytest.fixture(scope="module")
def keras_scores(two_days):
    config = two_days.config
    encoder = Encoder.load(ENCODER.require(config, DAYS[1]))
    student = Student.load(DISTILL.require(config, DAYS[1]).folder / "model.keras")
    return student.predict_proba(encoder.transform([pa.Table.from_pylist(ROWS)], len(ROWS)))[:, 1]


def arrays():
    numbers = {
        name: np.array([row[name] for row in ROWS], float).clip(-3e38).astype(np.float32) for name in ("amount", "age")
    }
    return numbers | {name: np.array([row[name] or "" for row in ROWS], object) for name in ("plan", "note")}


def tensors(**changes):
    inputs = [
        {
            "name": name,
            "shape": [4],
            "datatype": "FP32" if name[0] == "a" else "BYTES",
            "data": [row[name] for row in ROWS],
        }
        for name in ROWS[0]
    ]
    return {"inputs": [tensor | changes.get(tensor["name"], {}) for tensor in inputs]}


def test_keras_the_file_predict_and_http_agree(two_days, http, keras_scores, tmp_path):
    pd.DataFrame(ROWS).assign(id=range(4)).to_csv(tmp_path / "rows.csv", index=False)
    predict(two_days.config, tmp_path / "rows.csv", tmp_path / "scores.csv")
    plain = http.post("/predict", json={"rows": [row | {"extra": [1]} for row in ROWS]}).json()
    nested = tensors(age={"shape": [4, 1], "datatype": "FP64", "data": [[row["age"]] for row in ROWS]})
    assert plain["version"] == "2"
    for scores in (
        ort.InferenceSession(two_days.repository.folder("2") / "model.onnx").run(None, arrays())[0],
        pd.read_csv(tmp_path / "scores.csv").score,
        plain["scores"],
        http.post(INFER, json=nested).json()["outputs"][0]["data"],
    ):
        assert np.abs(np.array(scores) - keras_scores).max() < 1e-5
        assert 0 <= min(scores) <= max(scores) <= 1


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [True, False])
def test_tritons_client(server, keras_scores, binary, compression):
    client, rows = (
        triton.InferenceServerClient(server.url.removeprefix("http://")),
        [0, 1, 2, 3] if binary else [0, 2, 3],
    )
    assert all([client.is_server_live(), client.is_server_ready(), client.is_model_ready("churn", "1")])
    assert not client.is_model_ready("other")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata, inputs = client.get_model_metadata("churn"), []
    assert (metadata["platform"], metadata["versions"]) == ("onnx_onnxv1", ["1", "2"])
    for tensor in metadata["inputs"]:
        inputs.append(triton.InferInput(tensor["name"], [len(rows)], tensor["datatype"]))
        inputs[-1].set_data_from_numpy(arrays()[tensor["name"]][rows], binary_data=binary)
    outputs = None if binary else [triton.InferRequestedOutput("score", binary_data=False)]
    result = client.infer("churn", inputs, outputs=outputs, request_id="r7", request_compression_algorithm=compression)
    assert result.as_numpy("score") == pytest.approx(keras_scores[rows], abs=1e-5)
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("r7", "2")
    older = client.infer("churn", inputs, model_version="1")
    assert older.get_response()["id"]
    assert older.as_numpy("score") != pytest.approx(keras_scores[rows], abs=1e-5)
    with pytest.raises(triton.InferenceServerException, match="never deployed"):
        client.infer("churn", inputs, model_version="9")


def test_kserves_client(server, keras_scores):
    python, rows = Path(sys.prefix) / "kserve" / "bin" / "python", [0, 2, 3]
    if not python.exists():
        pytest.skip("`make test` installs KServe's client")
    columns = json.dumps({name: values[rows].tolist() for name, values in arrays().items()})
    command = [python, Path(__file__).parents[3] / "kserve" / "client.py", server.url, "churn"]
    found = json.loads(subprocess.run(command, input=columns, stdout=subprocess.PIPE, text=True, check=True).stdout)
    assert found["health"] == [True] * 3
    assert found["scores"] == [pytest.approx(keras_scores[rows], abs=1e-5)] * 2


def test_concurrent_requests_each_get_their_own_scores(server, keras_scores):
    def ask(start):
        with httpx.Client(base_url=server.url) as client:
            return [client.post("/predict", json={"rows": ROWS[start:]}).json()["scores"] for _ in range(20)]

    with ThreadPoolExecutor(10) as pool:
        for start, answers in zip([0, 1, 2, 3, 4] * 2, pool.map(ask, [0, 1, 2, 3, 4] * 2), strict=True):
            assert answers == [pytest.approx(keras_scores[start:], abs=1e-5)] * 20


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        (INFER, tensors(age={"shape": [2, 2]}), 400, "'age': expected the shape"),
        (INFER, tensors(age={"shape": [3], "data": [1, 2, 3]}), 400, "has the shape"),
        (INFER, tensors(age={"data": [1]}), 400, "4 elements, but the data has 1"),
        (INFER, tensors(age={"datatype": "BYTES"}), 400, "expected the datatype FP32"),
        (INFER, tensors(age={"data": [1, 2, "three", 4]}), 400, "'age', row 2: expected a number"),
        (INFER, tensors(age={"name": "years"}), 400, "lacks the input 'age'"),
        (INFER, tensors(age={"parameters": {"binary_data_size": 16}}), 400, "binary_data_size"),
        (INFER, tensors() | {"outputs": [{"name": "label"}]}, 400, "no output 'label'"),
        (INFER, tensors(age={"shape": [10**12]}), 413, "the limit is 10000"),
        ("/v2/models/other/infer", tensors(), 404, "no model 'other'"),
        ("/predict", {"rows": [ROWS[0], {"age": 1}]}, 400, "row 1 lacks the column 'amount'"),
        ("/predict", {"rows": [ROWS[0] | {"plan": ["pro"]}]}, 400, "'plan', row 0"),
        ("/predict", {"rows": [ROWS[0] | {"age": float("nan")}]}, 400, "NaN"),
        ("/predict", {"rows": [ROWS[0] | {"note": "x" * 20_001}]}, 413, "the limit is 20000"),
        ("/predict", {"rows": [{}] * 10_001}, 413, "the limit is 10000"),
        ("/predict", {"rows": [7]}, 400, "row 0 must be an object"),
        ("/predict", [], 400, "JSON object"),
        ("/predict", b'{"rows": [', 400, "not valid JSON"),
        ("/predict", b"\xff\xfe", 400, "not valid JSON"),
        ("/nowhere", {}, 404, "/docs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(http, path, body, status, words):
    response = http.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status
    assert words in response.json()["error"]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["binary_data_size", "name"]), inner),
    max_leaves=5,
)


@settings(max_examples=300)
@given(st.sampled_from(list(ROWS[0])), st.sampled_from(["name", "shape", "datatype", "data", "parameters"]), ANY_JSON)
def test_no_malformed_field_gives_a_500(http, column, field, value):
    for path, body in [
        (INFER, tensors(**{column: {field: value}})),
        (INFER, tensors() | {{"name": "id", "data": "outputs", "shape": "inputs"}.get(field, field): value}),
        ("/predict", {"rows": [ROWS[0] | {column: value}, value][: 1 + (field == "name")]}),
    ]:
        assert http.post(path, content=json.dumps(body)).status_code in (200, 400, 413)


@pytest.mark.parametrize(
    "blob", [b"", b"\x01\0\0\0a" * 3, b"\x01\0\0\0a" * 5, b"\x01\0\0\0\xff" * 4, b"\x01\x01\0\0a" * 4]
)
def test_bad_binary_strings_are_refused(http, blob):
    head = json.dumps(tensors(plan={"parameters": {"binary_data_size": len(blob)}})).encode()
    response = http.post(INFER, content=head + blob, headers={"Inference-Header-Content-Length": str(len(head))})
    assert (response.status_code, "'plan'" in response.json()["error"]) == (400, True)


def test_a_huge_body_is_refused_before_it_is_sent_or_inflated(server, http):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=30) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n")
        assert b" 413 " in connection.recv(1000)
    packed = gzip.compress(b" " * (17 << 20))
    assert http.post("/predict", content=packed, headers={"Content-Encoding": "gzip"}).status_code == 413


def test_metrics_count_what_was_scored(http):
    def scrape():
        families = text_string_to_metric_families(http.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    before = scrape()
    http.post("/predict", json={"rows": ROWS})
    after = scrape()
    assert after["labelmill_model_version", "churn"] == 2
    for key, added in {
        ("labelmill_requests_total", "predict", "200"): 1,
        ("labelmill_request_seconds_count", "predict"): 1,
        ("labelmill_score_count", "2"): 4,
        ("labelmill_missing_values_total", "age"): 1,
        ("labelmill_missing_values_total", "note"): 2,
        ("labelmill_unseen_categories_total", "plan"): 2,
    }.items():
        assert after[key] - before.get(key, 0) == added, key


def test_the_openapi_docs_describe_the_models_columns(http):
    paths = http.get("/openapi.json").json()["paths"]
    schema = {
        path: paths[path]["post"]["requestBody"]["content"]["application/json"]["schema"]
        for path in paths
        if "post" in paths[path]
    }
    assert set(schema["/predict"]["properties"]["rows"]["items"]["required"]) == set(ROWS[0])
    assert http.post(INFER, json=schema["/v2/models/{name}/infer"]["examples"][0]).status_code == 200
    assert "swagger" in http.get("/docs").text
