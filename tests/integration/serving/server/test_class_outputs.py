"""The server's replies for a model with named classes."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families

from labelmill import predict
from labelmill_serving import Repository
from labelmill_serving.errors import DamagedError
from labelmill_serving.server.deployment import Model
from many_classes import NAMES, UNVOTED, rows_of
from services import serving, wait_for
from synthetic import DAYS, LABELMILL

CLASSES = [*NAMES, UNVOTED]
SCORES = [f"score_{name}" for name in CLASSES]
ROWS = rows_of(DAYS[5], 24)[0]
RECORDS = ROWS.to_dict("records")


@pytest.fixture(scope="module")
def repository(four_classes, tmp_path_factory):
    return Repository(shutil.copytree(four_classes.repository.path, tmp_path_factory.mktemp("models") / "churn"))


@pytest.fixture(scope="module")
def http(repository):
    command = [LABELMILL, "serve", "--repository", repository.path]
    with serving(command) as server, httpx.Client(base_url=server.url) as client:
        yield client


@pytest.fixture(scope="module")
def expected(four_classes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    ROWS.to_parquet(folder / "rows.parquet")
    predict(four_classes.config, folder / "rows.parquet", folder / "scores.parquet")
    return pd.read_parquet(folder / "scores.parquet")[["score", "label", *SCORES]]


def assert_same(found, expected):
    pd.testing.assert_frame_equal(pd.DataFrame(found), expected.reset_index(drop=True), check_dtype=False, atol=1e-5)


def label_counts(http):
    families = {family.name: family for family in text_string_to_metric_families(http.get("/metrics").text)}
    return pd.Series({sample.labels["label"]: sample.value for sample in families["labelmill_labels"].samples})


def test_plain_rows_get_what_predict_writes_however_they_are_batched(http, expected):
    def check(rows):
        reply = http.post("/predict", json={"rows": RECORDS[rows]}).json()
        assert reply.pop("version") == "2"
        assert_same({"score": reply.pop("scores")} | reply, expected[rows])

    check(slice(None))
    before = label_counts(http)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, [slice(start, start + 2) for start in range(0, len(ROWS), 2)]))
    assert (label_counts(http) - before).to_dict() == {name: (expected.label == name).sum() for name in CLASSES}


@pytest.mark.parametrize(
    "wanted", [None, {"label": False, "score": False}, {SCORES[1]: True, "label": True, "score": False}]
)
def test_tensors_through_tritons_client(http, expected, wanted):
    amount = triton.InferInput("amount", [len(ROWS)], "FP32").set_data_from_numpy(ROWS.amount.to_numpy(np.float32))
    note = triton.InferInput("note", [len(ROWS)], "BYTES").set_data_from_numpy(ROWS.note.to_numpy(object))
    outputs = wanted and [triton.InferRequestedOutput(name, binary) for name, binary in wanted.items()]
    with triton.InferenceServerClient(http.base_url.netloc.decode()) as client:
        result = client.infer("churn", [amount, note], outputs=outputs)
    found = {output["name"]: result.as_numpy(output["name"]) for output in result.get_response()["outputs"]}
    found["label"] = [name.decode() if isinstance(name, bytes) else name for name in found["label"]]
    assert_same(found, expected[list(wanted or expected)])


def test_the_metadata_and_openapi_list_the_outputs(http):
    metadata = http.get("/v2/models/churn").json()
    datatypes = {output["name"]: output["datatype"] for output in metadata["outputs"]}
    assert datatypes == {"score": "FP32", "label": "BYTES"} | dict.fromkeys(SCORES, "FP32")
    assert json.loads(metadata["parameters"]["classes"]) == CLASSES
    response = http.get("/openapi.json").json()["paths"]["/predict"]["post"]["responses"]["200"]
    described = response["content"]["application/json"]["schema"]["properties"]
    assert list(described) == list(http.post("/predict", json={"rows": RECORDS}).json())
    assert described["label"]["items"]["enum"] == CLASSES


def test_a_swap_to_other_classes_and_back(http, repository, two_days):
    row = {"amount": 100, "age": 30, "plan": "pro", "note": "paya payb"}

    def reply_of(version):
        repository.deploy(version)
        wait_for(lambda: http.get("/v2/models/churn").json()["parameters"]["version"] == version)
        return http.post("/predict", json={"rows": [row]}).json()

    assert list(reply_of(repository.add(two_days.repository.folder("2")))) == ["version", "scores"]
    assert len(http.get("/v2/models/churn/versions/2").json()["outputs"]) == 2 + len(CLASSES)
    assert reply_of("2")["label"] == [NAMES[0]]


def test_reference_scores_in_another_order_are_refused(four_classes, tmp_path):
    repository = Repository(shutil.copytree(four_classes.repository.path, tmp_path / "churn"))
    path = repository.folder("2") / "reference.parquet"
    reference = pq.read_table(path)
    turned = pa.array([scores[::-1] for scores in reference["score"].to_pylist()])
    pq.write_table(reference.drop_columns("score").append_column("score", turned), path)
    with pytest.raises(DamagedError, match="reference rows"):
        Model.load(repository, "2")
