import json
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelmill_serving.repository.files import sha256
from services import listening, serving, wait_for
from synthetic import LABELMILL

BODY = {"rows": [{"amount": 120, "age": 30, "plan": "pro", "note": "thanks"}]}


def start(path, **env):
    return serving([LABELMILL, "serve"], env={"LABELMILL_REPOSITORY": path, **env})


def version_at(server):
    return httpx.post(f"{server.url}/predict", json=BODY).json().get("version")


@pytest.mark.parametrize("swaps", [6, pytest.param(50, marks=pytest.mark.slow)])
def test_no_request_fails_across_swaps(trained, swaps):
    repository, stop, latest = trained.repository, threading.Event(), {}
    expected = {v: repository.scorer(v).score(pa.Table.from_pylist(BODY["rows"]))[0] for v in "12"}

    def ask(url):
        with httpx.Client(base_url=url) as client:
            while not stop.wait(0.002):
                answer = client.post("/predict", json=BODY).raise_for_status().json()
                assert answer["scores"][0] == pytest.approx(expected[answer["version"]], abs=1e-5)
                latest["version"] = answer["version"]

    with start(repository.path) as server, ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(ask, server.url) for _ in range(4)]
        try:
            for wanted in "12" * (swaps // 2):
                repository.rollback() if wanted == "1" else repository.deploy("2")
                wait_for(lambda wanted=wanted: latest.get("version") == wanted, 10)
        finally:
            stop.set()
        assert [client.exception() for client in clients] == [None] * 4
        assert server.output().count("Serving version") >= swaps


def _truncate(folder):
    (folder / "model.onnx").write_bytes(b"not a model")


def _unloadable(folder):
    _truncate(folder)
    metadata = json.loads((folder / "metadata.json").read_text())
    (folder / "metadata.json").write_text(json.dumps(metadata | {"sha256": sha256(folder / "model.onnx")}))


def _scores_differently(folder):
    table = pq.read_table(folder / "reference.parquet")
    pq.write_table(table.drop("score").append_column("score", pa.repeat(0.5, len(table))), folder / "reference.parquet")


@pytest.mark.parametrize(
    ("spoil", "words"), [(_truncate, "has changed"), (_unloadable, "does not load"), (_scores_differently, "reference")]
)
def test_a_broken_version_leaves_the_old_one_serving_until_it_is_mended(trained, tmp_path, spoil, words):
    repository = trained.repository
    repository.rollback()
    whole = shutil.copytree(repository.folder("2"), tmp_path / "whole")
    with start(repository.path) as server:
        spoil(repository.folder("2"))
        with repository.edit() as history:
            history.deployments.append("2")
        wait_for(lambda: "Version 1 stays in service" in server.output())
        assert version_at(server) == "1"
        assert words in httpx.get(f"{server.url}/v2/models/churn").json()["parameters"]["problem"]
        assert "labelmill_model_behind 1" in httpx.get(f"{server.url}/metrics").text
        shutil.copytree(whole, repository.folder("2"), dirs_exist_ok=True)
        wait_for(lambda: version_at(server) == "2")


def test_a_restart_falls_back_on_the_last_version_that_loads(trained):
    _truncate(trained.repository.folder("2"))
    with start(trained.config.store_path) as server:
        assert version_at(server) == "1"


def test_with_no_model_it_is_live_but_not_ready(trained, tmp_path):
    with start(tmp_path / "models") as server:
        live, ready = (httpx.get(f"{server.url}/v2/health/{probe}") for probe in ("live", "ready"))
        assert (live.status_code, ready.status_code, ready.json()) == (200, 503, {"live": True, "ready": False})
        assert httpx.post(f"{server.url}/predict", json=BODY).status_code == 503
        trained.repository.path.parent.rename(tmp_path / "models")
        wait_for(lambda: httpx.get(f"{server.url}/v2/health/ready").status_code == 200)


def test_sigterm_answers_a_request_in_flight(trained):
    body = json.dumps(BODY).encode()
    with start(trained.repository.path) as server:
        port = httpx.URL(server.url).port
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            head = f"POST /predict HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
            connection.sendall(head.encode())
            assert b"100 Continue" in connection.recv(1000)
            server.send_signal(signal.SIGTERM)
            wait_for(lambda: not listening(port))
            connection.sendall(body)
            assert b'"scores"' in connection.makefile("rb").read()
        assert server.wait(30) == 0


def test_a_token_guards_everything_but_health_and_the_docs_page(trained):
    with start(trained.repository.path, LABELMILL_TOKEN="s3cret") as server, httpx.Client(base_url=server.url) as http:
        for path in ("/v2/health/live", "/v2/health/ready", "/v2/models/churn/ready", "/docs"):
            assert http.get(path).status_code == http.head(path).status_code == 200
        routes = [("GET", path) for path in ("/v2", "/v2/models/churn", "/metrics", "/openapi.json")]
        for method, path in [*routes, ("POST", "/predict")]:
            tokens = ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer s3cret"})
            assert [http.request(method, path, json=BODY, headers=h).status_code for h in tokens] == [401, 401, 200]


def test_a_port_in_use_is_a_plain_error(trained):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = trained.cli("serve", "--port", taken.getsockname()[1])
    assert (result.exit_code, "cannot listen" in result.stderr) == (2, True)
