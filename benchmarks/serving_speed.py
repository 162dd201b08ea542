"""Serving speed, side by side on one ONNX file: serving_speed.py PROJECT KSERVE_PYTHON MLSERVER_PYTHON.

PROJECT has a deployed model and a test.parquet. The two Pythons have onnxruntime, and kserve or mlserver. It
needs wrk and two cores: each server runs on one, and the load comes from the other. The servers take
turns, so that a busy spell slows all alike, and each figure is the median of the rounds.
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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psutil
import pyarrow.parquet as pq
import tritonclient.http as triton

from labelmill import load_config
from labelmill_serving.columns import feeds
from labelmill_serving.scorer import open_session

SECONDS = 1
ROUNDS = 17
CONNECTIONS = 16
AUDITED = "labelmill --audit"
SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
SCRIPT = """
wrk.method, wrk.body = "POST", io.open("{body}", "rb"):read("*a")
{headers}
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.status + errors.connect + errors.read + errors.write + errors.timeout
  print("result", summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, failed)
end
"""


class Server(NamedTuple):
    url: str
    process: psutil.Process

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


class Figures(NamedTuple):
    rate: float  # requests a second
    p99: float  # milliseconds
    cpu: float  # the server's microseconds for each request, which other work on the machine moves less


def request(inputs: dict[str, np.ndarray], rows: int, binary: bool) -> tuple[bytes, dict[str, object]]:
    tensors = []
    for name, values in inputs.items():
        tensors.append(triton.InferInput(name, [rows], "BYTES" if values.dtype == object else "FP32"))
        tensors[-1].set_data_from_numpy(values[:rows], binary_data=binary)
    body, length = triton.InferenceServerClient.generate_request_body(tensors)
    if binary:
        return body, {"Inference-Header-Content-Length": length}
    return json.dumps({"inputs": json.loads(body)["inputs"]}).encode(), {"Content-Type": "application/json"}


def load(server: Server, body: bytes, headers: dict[str, object], connections: int) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        lines = "\n".join(f'wrk.headers["{name}"] = "{value}"' for name, value in headers.items())
        Path(scratch, "body").write_bytes(body)
        Path(scratch, "load.lua").write_text(SCRIPT.format(body=Path(scratch, "body"), headers=lines))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}", "-s", f"{scratch}/load.lua", server.url]
        cpu_before = server.cpu_seconds()
        output = subprocess.check_output(["taskset", "-c", str(LOAD_CORE), *command], text=True)
        cpu = server.cpu_seconds() - cpu_before
    requests, seconds, p99, failed = map(float, re.search(r"result\s+(.*)", output)[1].split())
    if failed:
        sys.exit(f"{server.url}: {failed:.0f} requests failed")
    return Figures(rate=requests / seconds, p99=p99, cpu=1e6 * cpu / requests)


def in_turns(
    servers: dict[str, Server], body: bytes, headers: dict[str, object], connections: int
) -> dict[str, Figures]:
    rounds = [[load(server, body, headers, connections) for server in servers.values()] for _ in range(1 + ROUNDS)]
    medians = np.median(rounds[1:], axis=0)  # the first round warms them up
    return {name: Figures(*figures) for name, figures in zip(servers, medians, strict=True)}


def audit_costs(plain: Server, audited: Server, body: bytes, headers: dict[str, object], connections: int) -> str:
    """The share of a core's requests that the trail costs, from each server's CPU time for a request.

    The machine's speed varies by more than that from turn to turn, so here the two are loaded at once.
    """
    costs = []
    with ThreadPoolExecutor() as pool:
        for _ in range(ROUNDS):
            without, with_trail = pool.map(lambda server: load(server, body, headers, connections), (plain, audited))
            costs.append(1 - without.cpu / with_trail.cpu)
    return f"{np.median(costs):.1%} ({min(costs):.1%} to {max(costs):.1%})"


@contextlib.contextmanager
def started(command: list[object], name: str) -> Iterator[Server]:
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
            yield Server(f"http://127.0.0.1:{port}/v2/models/{name}/infer", psutil.Process(process.pid))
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


def against_bare(server: Server, model: Path, inputs: dict[str, np.ndarray]) -> str:
    """Binary batches of 1,000 rows, served and run by ONNX Runtime alone in turns."""
    batch = request(inputs, 1000, binary=True)
    rounds = [(load(server, *batch, connections=2).rate, bare_rate(model, inputs)) for _ in range(1 + ROUNDS)]
    served, bare = np.transpose(rounds[1:])
    ratios = served / bare
    spread = f"{ratios.min():.2f} to {ratios.max():.2f}"
    return f"{np.median(served):.0f} served, {np.median(bare):.0f} bare, a ratio of {np.median(ratios):.2f} ({spread})"


def show(crowded: dict[str, Figures], alone: dict[str, Figures]) -> None:
    print(f"| Server | {CONNECTIONS} connections: a second | p99, ms | CPU, us | Alone: a second | p99, ms | CPU, us |")
    print("|---" * 7 + "|")
    for name in crowded:
        print(
            f"| {name} |", *(f"{rate:.0f} | {p99:.2f} | {cpu:.0f} |" for rate, p99, cpu in (crowded[name], alone[name]))
        )
    print()
    for peer in ("KServe", "MLServer"):
        compare(f"labelmill against {peer}", crowded["labelmill"], crowded[peer])


def compare(title: str, ours: Figures, other: Figures) -> None:
    print(f"{title}: {ours.rate / other.rate:.2f} times the requests, or {other.cpu / ours.cpu:.2f} by CPU time")


def main(project: Path, kserve: str, mlserver: str) -> None:
    config = load_config(project / "labelmill.yaml")
    version = config.repository.require_deployed()
    model = config.repository.folder(version) / "model.onnx"
    peers = Path(__file__).with_name("serving_peers.py")
    inputs = feeds(pq.read_table(project / "test.parquet"), config.repository.scorer(version).columns)
    serve = [sys.executable, "-m", "labelmill", "serve", "--repository", config.repository.path]
    with contextlib.ExitStack() as stack:
        trail = stack.enter_context(tempfile.TemporaryDirectory())
        commands = {
            "KServe": [kserve, peers, "kserve", model, config.name],
            "MLServer": [mlserver, peers, "mlserver", model, config.name],
            "labelmill": [*serve, "--port"],
            AUDITED: [*serve, "--audit", trail, "--audit-max-mib", 1024, "--port"],
        }
        servers = {name: stack.enter_context(started(command, config.name)) for name, command in commands.items()}
        row = request(inputs, 1, binary=False)
        show(crowded=in_turns(servers, *row, CONNECTIONS), alone=in_turns(servers, *row, 1))
        batch = request(inputs, 1000, binary=True)
        pair = (servers["labelmill"], servers[AUDITED])
        print("The audit trail's cost, for single rows:", audit_costs(*pair, *row, CONNECTIONS))
        print("The audit trail's cost, for 1,000-row binary batches:", audit_costs(*pair, *batch, connections=2))
        if "\nlabelmill_audit_lost_total 0.0" not in httpx.get(httpx.URL(servers[AUDITED].url).join("/metrics")).text:
            sys.exit("The audit trail lost requests, so its cost is understated.")
        print("1,000-row binary batches a second:", against_bare(servers["labelmill"], model, inputs))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
