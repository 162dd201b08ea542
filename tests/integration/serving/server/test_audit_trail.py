"""`serve --audit`, and `predict` on what it wrote."""

import datetime as dt
import gzip
import json
import resource
import shutil
import signal
import socket

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
import tritonclient.http as triton

import labelmill
from labelmill_serving.server.audit.files import RotatingFiles
from services import serving, wait_for
from synthetic import DAYS, LABELMILL, make_rows

ROWS = [
    {"id": "a", "amount": 120.5, "age": 30, "plan": "pro", "note": "Refund\nnow", "branch": "north"},
    {"id": "=b", "amount": "80", "age": None, "plan": None, "note": "", "branch": "south"},
]


def audited(project, folder, *flags):
    return serving([LABELMILL, "serve", "-c", project.path, "--audit", folder, *flags])


def counter(http, name):
    (line,) = (line for line in http.get("/metrics").text.splitlines() if line.startswith(f"labelmill_{name}_total"))
    return float(line.split()[1])


def infer(server, frame, binary):
    tensors = []
    for name, column in frame.items():
        is_number = pd.api.types.is_numeric_dtype(column)
        tensors.append(triton.InferInput(name, [len(frame)], "FP32" if is_number else "BYTES"))
        tensors[-1].set_data_from_numpy(column.to_numpy(np.float32 if is_number else object), binary_data=binary)
    client = triton.InferenceServerClient(server.url.removeprefix("http://"))
    return client.infer("churn", tensors, request_compression_algorithm="gzip").as_numpy("score").tolist()


@pytest.fixture(scope="module")
def trail(two_days, tmp_path_factory):
    """A folder that holds two requests, which versions 2 and 1 answered."""
    folder = tmp_path_factory.mktemp("audit")
    with audited(two_days, folder) as server:
        for version in "21":
            httpx.post(f"{server.url}/predict?version={version}", json={"rows": ROWS}).raise_for_status()
    return folder


def test_every_route_and_version_replays_to_the_scores_and_flags_that_were_given(trained, tmp_path):
    trained.configure(decision={"flag_rate": 0.3})
    trained.run(DAYS[1])
    frame = make_rows(600, seed=3)[0].dropna()
    with audited(trained, tmp_path / "audit") as server, httpx.Client(base_url=server.url) as http:
        first = http.post("/predict", content=json.dumps({"rows": ROWS}, indent=2)).json()
        assert http.post("/predict", json={"rows": [{"amount": 1}]}).status_code == 400
        given = first["scores"] + infer(server, frame, binary=True) + infer(server, frame[:3], binary=False)
        trained.cli("rollback")
        wait_for(lambda: http.get("/v2/models/churn").json()["parameters"]["version"] == "1")
        last = http.post("/predict", json={"rows": ROWS}).json()

    result = trained.cli("predict", tmp_path / "audit", "--output", tmp_path / "replay.parquet", "--keep", "branch")
    assert result.exit_code == 0, result.output
    replay = pd.read_parquet(tmp_path / "replay.parquet")
    for name in ("score", "logged_score"):
        assert replay[name].tolist() == pytest.approx(given + last["scores"], abs=1e-6)
    assert replay["version"].tolist() == ["2"] * len(given) + ["1", "1"]
    assert replay["id"].tolist() == ["a", "=b", *frame["id"], *frame["id"][:3], "a", "=b"]
    assert replay["branch"].dropna().tolist() == ["north", "south"] * 2
    assert replay["flag"].tolist() == (replay["logged_score"] >= replay["threshold"].astype(np.float32)).tolist()
    assert replay["flag"][[0, 1, len(given), len(given) + 1]].tolist() == first["flag"] + last["flag"]
    assert replay["request"].nunique() == 4


def test_requests_that_were_scored_together_each_keep_their_own_rows_and_scores(two_days, tmp_path):
    bodies = [
        json.dumps({"rows": [ROWS[0] | {"id": str(client), "amount": 20 * client + row} for row in range(client)]})
        for client in range(1, 9)
    ]
    started = dt.datetime.now(dt.UTC)
    with audited(two_days, tmp_path / "audit") as server:
        url = httpx.URL(server.url)
        clients = [socket.create_connection((url.host, url.port)) for _ in bodies]
        httpx.get(f"{server.url}/v2/health/live")  # the earlier connections have now been accepted
        process = psutil.Process(server.pid)
        process.send_signal(signal.SIGSTOP)  # so that it reads them all in one turn
        for client, body in zip(clients, bodies, strict=True):
            client.sendall(f"POST /predict HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        process.send_signal(signal.SIGCONT)
        given = []
        for client in clients:
            with client, client.makefile() as reply:
                given += json.loads(reply.readlines()[-1])["scores"]

    replay = labelmill.predict(two_days.config, tmp_path / "audit").to_pandas().sort_values(["id", "row"])
    assert replay["request"].nunique() == 8 > replay["time"].nunique()
    assert started < pd.Timestamp(replay["time"].min()) < dt.datetime.now(dt.UTC)
    for name in ("score", "logged_score"):
        assert replay[name].tolist() == pytest.approx(given, abs=1e-6)


def test_another_version_scores_the_logged_rows_anew(two_days, trail):
    replay = labelmill.predict(two_days.config, trail, version="1").to_pydict()
    assert (replay["version"], replay["logged_version"]) == (["1"] * 4, ["2", "2", "1", "1"])
    assert replay["score"] == pytest.approx(replay["logged_score"][2:] * 2, abs=1e-6)
    assert replay["score"][:2] != pytest.approx(replay["logged_score"][:2], abs=1e-3)


def test_files_that_were_renamed_and_packed_replay_alike(two_days, trail, tmp_path):
    (file,) = trail.iterdir()
    (tmp_path / "old.jsonl.gz").write_bytes(gzip.compress(file.read_bytes().replace(b"\n", b"\r\n")))
    assert labelmill.predict(two_days.config, tmp_path / "old.jsonl.gz") == labelmill.predict(two_days.config, trail)


@pytest.mark.parametrize("start", ["", "\n"])
def test_lines_whose_keys_a_tool_has_sorted_replay_alike(two_days, trail, tmp_path, start):
    (file,) = trail.iterdir()
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in file.read_text().splitlines()]
    (tmp_path / "some.jsonl").write_text(start + "\n".join(lines))
    assert labelmill.predict(two_days.config, tmp_path / "some.jsonl") == labelmill.predict(two_days.config, trail)


@pytest.mark.parametrize(
    ("edit", "status", "words"),
    [
        (lambda text: text, 0, "4 rows score as they were logged"),
        (lambda text: text[:-20], 0, "line 2 is unfinished"),
        (lambda text: text.replace("120.5", "20.5", 1), 0, "1 rows do not score as they were logged"),
        (lambda text: text.replace('"version":"1"', '"version":"9"'), 0, "Version 9 is no longer kept"),
        (lambda text: text.replace("}", "", 1), 2, "line 1 is not valid JSON"),
        (lambda text: text.replace('"sha256":"', '"sha256":"0', 1), 2, "this project has no such model"),
        (lambda text: text.replace('"labelmill_audit":1', '"labelmill_audit":2'), 2, "Upgrade it"),
    ],
)
def test_a_replay_says_what_is_amiss(two_days, trail, tmp_path, edit, status, words):
    (file,) = trail.iterdir()
    (tmp_path / file.name).write_text(edit(file.read_text()))
    result = two_days.cli("predict", tmp_path / file.name, "--output", tmp_path / "replay.csv")
    assert (result.exit_code, words in result.stderr) == (status, True), result.output


def test_a_disk_that_takes_no_more_fails_no_request_and_the_gap_is_told(two_days, tmp_path):
    """The kernel refuses the server's writes past a size, part of the way through a line, as a full disk does."""
    folder = tmp_path / "audit"
    with audited(two_days, folder) as server, httpx.Client(base_url=server.url) as http:

        def send(rows, total):
            http.post("/predict", json={"rows": rows}).raise_for_status()
            wait_for(lambda: counter(http, "audit_logged") + counter(http, "audit_lost") == total)

        send(ROWS, total=1)
        process = psutil.Process(server.pid)
        limits = process.rlimit(resource.RLIMIT_FSIZE)
        process.rlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        for total in (2, 3, 4):
            send(ROWS * 100, total)
        process.rlimit(resource.RLIMIT_FSIZE, limits)
        send(ROWS, total=5)
        assert counter(http, "audit_lost") == 3
        assert "The audit trail in" in server.output()

    lines = [json.loads(line) for file in folder.iterdir() for line in file.read_text().splitlines()]
    assert sum(line.get("lost_requests", 0) for line in lines) == 3
    result = two_days.cli("predict", folder, "--output", tmp_path / "replay.csv")
    assert "could not be logged" in result.stderr
    assert len(pd.read_csv(tmp_path / "replay.csv")) == 4


def test_files_rotate_and_only_the_oldest_of_our_own_are_deleted(tmp_path):
    (tmp_path / "notes.jsonl").write_text("mine")
    lines = [b"%099d\n" % number for number in range(200)]
    files = RotatingFiles(tmp_path, max_bytes=8000)
    files.write(lines)
    files.close()
    kept = [file.read_bytes() for file in sorted(tmp_path.glob("audit-*"))]
    assert list(map(len, kept)) == [1000] * 8
    assert b"".join(kept) == b"".join(lines[-80:])
    assert (tmp_path / "notes.jsonl").read_text() == "mine"


def test_a_folder_that_is_removed_under_the_server_comes_back(tmp_path):
    files = RotatingFiles(tmp_path / "audit")
    files.write([b"1\n"])
    shutil.rmtree(tmp_path / "audit")
    files.write([b"2\n"])
    files.close()
    assert [file.read_text() for file in (tmp_path / "audit").iterdir()] == ["2\n"]


def test_it_is_off_by_default(trained, tmp_path):
    before = set(tmp_path.rglob("*"))
    with serving([LABELMILL, "serve", "-c", trained.path], cwd=tmp_path) as server:
        httpx.post(f"{server.url}/predict", json={"rows": ROWS}).raise_for_status()
        assert "labelmill_audit" not in httpx.get(f"{server.url}/metrics").text
    assert set(tmp_path.rglob("*")) == before


def test_mistaken_flags_are_named(two_days, tmp_path):
    mistakes = {
        "it is not a folder": ["--audit", two_days.path],
        "must be a local folder": ["--audit", "s3://bucket/audit"],
        "the audit trail is off": ["--audit-max-mib", "5"],
        "must be at least 1": ["--audit", tmp_path, "--audit-max-mib", "0"],
    }
    for words, flags in mistakes.items():
        result = two_days.cli("serve", "--port", "0", *flags)
        assert (result.exit_code, words in result.stderr) == (2, True), result.output
