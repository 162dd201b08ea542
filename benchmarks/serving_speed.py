"""Serving speed, side by side on one ONNX file: serving_speed.py PROJECT KSERVE_PYTHON MLSERVER_PYTHON.

PROJECT has a deployed model and a test.parquet. The two Pythons have onnxruntime, and kserve or mlserver. It
needs wrk and two cores: each server runs on one, and the load comes from the other.
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tritonclient.http as triton

from labelmill import load_config
from labelmill_serving.columns import feeds
from labelmill_serving.scorer import open_session

SECONDS, CONNECTIONS = 6, 16
SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
SCRIPT = """
wrk.method, wrk.body = "POST", io.open("{body}", "rb"):read("*a")
{headers}
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.status + errors.connect + errors.read + errors.write + errors.timeout
  print("result", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


def request(inputs: dict[str, np.ndarray], rows: int, binary: bool) -> tuple[bytes, dict[str, object]]:
    tensors = []
    for name, values in inputs.items():
        tensors.append(triton.InferInput(name, [rows], "BYTES" if values.dtype == object else "FP32"))
        tensors[-1].set_data_from_numpy(values[:rows], binary_data=binary)
    body, length = triton.InferenceServerClient.generate_request_body(tensors)
    if binary:
        return body, {"Inference-Header-Content-Length": length}
    return json.dumps({"inputs": json.loads(body)["inputs"]}).encode(), {"Content-Type": "application/json"}


def load(url: str, body: bytes, headers: dict[str, object], connections: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile in milliseconds, after a warm-up."""
    with tempfile.TemporaryDirectory() as scratch:
        lines = "\n".join(f'wrk.headers["{name}"] = "{value}"' for name, value in headers.items())
        Path(scratch, "body").write_bytes(body)
        Path(scratch, "load.lua").write_text(SCRIPT.format(body=Path(scratch, "body"), headers=lines))
        for seconds in (1, SECONDS):
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-s", f"{scratch}/load.lua", url]
            output = subprocess.check_output(["taskset", "-c", str(LOAD_CORE), *command], text=True)
    rate, p99, failed = map(float, re.search(r"result\s+(.*)", output)[1].split())
    if failed:
        sys.exit(f"{url}: {failed:.0f} requests failed")
    return rate, p99


@contextlib.contextmanager
def server(command: list[object], name: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, ["taskset", "-c", SERVER_CORE, *command, port])), **quiet) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError):
                    if triton.InferenceServerClient(f"127.0.0.1:{port}").is_model_ready(name):
                        break
                time.sleep(0.3)
            yield f"http://127.0.0.1:{port}/v2/models/{name}/infer"
        finally:
            process.terminate()


def bare_rate(model: Path, inputs: dict[str, np.ndarray]) -> float:
    os.sched_setaffinity(0, [SERVER_CORE])
    session, batch = open_session(model.read_bytes()), {name: values[:1000] for name, values in inputs.items()}
    runs, end = 0, time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        session.run(None, batch)
        runs += 1
    return runs / SECONDS


def main(project: Path, kserve: str, mlserver: str) -> None:
    config = load_config(project / "labelmill.yaml")
    version = config.repository.require_deployed()
    model, peers = config.repository.folder(version) / "model.onnx", Path(__file__).with_name("serving_peers.py")
    inputs = feeds(pq.read_table(project / "test.parquet"), config.repository.scorer(version).columns)
    print("| Server | Single rows a second | p99, ms | Alone: a second | p99, ms |\n|---|---|---|---|---|")
    for name, command in {
        "KServe": [kserve, peers, "kserve", model, config.name],
        "MLServer": [mlserver, peers, "mlserver", model, config.name],
        "labelmill": [sys.executable, "-m", "labelmill", "serve", "--repository", config.repository.path, "--port"],
    }.items():
        with server(command, config.name) as url:
            figures = [load(url, *request(inputs, 1, binary=False), connections) for connections in (CONNECTIONS, 1)]
            print(f"| {name} |", *(f"{rate:.0f} | {p99:.2f} |" for rate, p99 in figures), flush=True)
            if name == "labelmill":
                batch = request(inputs, 1000, binary=True)  # in turns, so that a busy spell slows both alike
                rates = [(load(url, *batch, connections=2)[0], bare_rate(model, inputs)) for _ in range(5)]
    served, bare = np.median(rates, axis=0)
    print(f"\n1,000-row binary batches a second: {served:.0f} served, {bare:.0f} bare, a ratio of {served / bare:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
