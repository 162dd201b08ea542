"""Vectors and times over HTTP and in `predict`."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import triton_to_np_dtype

from labelmill_serving.columns import feeds
from mixed_columns import WIDTH, as_json, make_table

INFER = "/v2/models/churn/infer"
TABLE, _ = make_table(40, seed=6)
ROWS = as_json(TABLE)


def test_the_metadata_gives_a_vectors_width_and_the_example_scores(http):
    inputs = {tensor["name"]: tensor for tensor in http.get("/v2/models/churn").json()["inputs"]}
    assert inputs["embedding"] == {"name": "embedding", "datatype": "FP32", "shape": [-1, WIDTH]}
    assert inputs["created"] == {"name": "created", "datatype": "BYTES", "shape": [-1]}
    paths = http.get("/openapi.json").json()["paths"]
    plain, tensors = (
        paths[path]["post"]["requestBody"]["content"]["application/json"]["schema"]
        for path in ("/predict", "/v2/models/{name}/infer")
    )
    assert plain["properties"]["rows"]["items"]["properties"]["embedding"]["maxItems"] == WIDTH
    assert http.post(INFER, json=tensors["examples"][0]).status_code == 200


def triton_inputs(scorer, binary, **replaced):
    """A tensor for each column. `replaced` gives a column another datatype and other values."""
    fed = feeds(TABLE, scorer.columns)
    tensors = {column.name: (column.type.datatype, fed[column.input]) for column in scorer.columns}
    tensors["created"] = ("BYTES", [row["created"] for row in ROWS])
    tensors["paid"] = ("INT64", [row["paid"] for row in ROWS])
    tensors["labels"] = ("BYTES", [json.dumps(row["labels"]) for row in ROWS])
    inputs = []
    for name, (datatype, values) in (tensors | replaced).items():
        array = np.array(values, triton_to_np_dtype(datatype))
        inputs.append(triton.InferInput(name, list(array.shape), datatype))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    return inputs


@pytest.fixture
def client(http):
    return triton.InferenceServerClient(f"{http.base_url.host}:{http.base_url.port}")


@pytest.mark.parametrize("binary", [True, False])
def test_tritons_client_sends_vectors_and_times(client, scorer, binary):
    expected = pytest.approx(scorer.score(TABLE), abs=1e-5)
    assert client.infer("churn", triton_inputs(scorer, binary)).as_numpy("score") == expected
    wider = {"embedding": ("FP64", TABLE["embedding"].to_pylist()), "paid": ("FP64", TABLE["paid"].to_numpy() / 1000)}
    assert client.infer("churn", triton_inputs(scorer, binary, **wider)).as_numpy("score") == expected


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(
    ("replaced", "words"),
    [
        ({"embedding": ("FP32", np.zeros((40, 5)))}, rf"'embedding': expected the shape \[rows, {WIDTH}\], got"),
        ({"created": ("BYTES", ["soon"] * 40)}, "'created', row 0: expected a time, got 'soon'"),
        ({"paid": ("FP32", np.full(40, 1.7e9))}, "'paid': expected the datatype BYTES"),
    ],
)
def test_a_wrong_tensor_is_told_why(client, scorer, binary, replaced, words):
    with pytest.raises(triton.InferenceServerException, match=words):
        client.infer("churn", triton_inputs(scorer, binary, **replaced))


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("embedding", [0.5, 1.5], f"expected a list of {WIDTH} numbers, got a list of 2"),
        ("embedding", [0.5] * (WIDTH - 1) + ["high"], "which holds 'high'"),
        ("embedding", "[0.1 0.2 ... 0.9]", "cut short as it was printed"),
        ("created", "last week", "expected a time, got 'last week'. Write a time such as 2026-01-31T14:30:00Z"),
        ("created", "03/04/2026 10:00", "expected a time, got '03/04/2026 10:00'"),
        ("created", "2026-02-30", "expected a time"),
        ("amount", "plenty", "expected a number, got 'plenty'"),
    ],
)
def test_an_unreadable_value_is_named_over_http_and_by_predict(mixed, http, tmp_path, column, value, words):
    rows = [ROWS[0], ROWS[1] | {column: value}]
    response = http.post("/predict", json={"rows": rows})
    assert response.status_code == 400
    assert f"column {column!r}, row 1: " in response.json()["error"]
    assert words in response.json()["error"]

    (tmp_path / "rows.json").write_text(json.dumps(rows))
    result = mixed.cli("predict", tmp_path / "rows.json", "-o", tmp_path / "scores.csv")
    assert result.exit_code == 2
    assert f"rows.json: column {column!r}, row 2: " in result.stderr
    assert words in result.stderr


ODD_VALUES = [{}, {"a": 1}, [], [[]], [[1], 2], [None], [{}], True, -1, 1e308, 2**64 - 1, "9" * 400, "[", "0:0", "\0"]


def test_no_odd_value_in_any_kind_gives_a_500(http, scorer):
    for column in scorer.columns:
        for value in ODD_VALUES:
            response = http.post("/predict", json={"rows": [ROWS[0], ROWS[1] | {column.name: value}]})
            assert response.status_code in (200, 400), (column.name, value)
            assert all(0 <= score <= 1 for score in response.json().get("scores", []))


def test_requests_that_share_a_batch_keep_their_own_vectors(http, scorer):
    def ask(count):
        return http.post("/predict", json={"rows": ROWS[count : 2 * count]}).json()["scores"]

    counts = [0, 1, 2, 3] * 10
    expected = scorer.score(TABLE)
    with ThreadPoolExecutor(8) as pool:
        for count, scores in zip(counts, pool.map(ask, counts), strict=True):
            assert scores == pytest.approx(expected[count : 2 * count], abs=1e-5)


def test_a_missing_vector_or_time_is_counted_once(http):
    def missing():
        lines = http.get("/metrics").text.splitlines()
        counts = dict(line.rsplit(" ", 1) for line in lines if line.startswith("labelmill_missing_values_total"))
        return np.array([float(counts[f'labelmill_missing_values_total{{column="{name}"}}']) for name in blank])

    blank = {"embedding": None, "created": None}
    before = missing()
    http.post("/predict", json={"rows": [ROWS[0], ROWS[1] | blank]})
    assert (missing() - before).tolist() == [1, 1]
