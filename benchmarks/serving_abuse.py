"""A server under stalled connections, and under large bodies: serving_abuse.py PROJECT.

PROJECT has a deployed model and a test.parquet. Each case starts its own server on loopback, with 1,024 files.
"""

import asyncio
import contextlib
import gzip
import json
import re
import resource
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil
import pyarrow.parquet as pq

STALLED = 3000
LARGE = 100
LARGE_BYTES = 15 << 20
PATIENCE_SECONDS = 100
LIVE = b"GET /v2/health/live HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"


def post(body: bytes, headers: bytes = b"") -> bytes:
    return b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n%b\r\n%b" % (len(body), headers, body)


async def exchange(port: int, request: bytes) -> str:
    """The reply's status, or how the connection ended without one."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(writer):
                for start in range(0, len(request), 1 << 18):
                    writer.write(request[start : start + (1 << 18)])
                    await writer.drain()
                return (await reader.readline())[9:12].decode() or "closed"
    except TimeoutError:
        return "still open"
    except ConnectionError:
        return "closed"


@contextlib.contextmanager
def started(project: Path) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-m", "labelmill", "serve", "-c", project / "labelmill.yaml", "--port", "0"]
    with subprocess.Popen(["prlimit", "--nofile=1024:1024", *command], stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(found[1] for line in process.stderr if (found := re.search(r"Listening on .*:(\d+)", line)))
            yield int(port), psutil.Process(process.pid)
        finally:
            process.kill()


def peak_mib(process: psutil.Process) -> int:
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) >> 10


def probe(port: int) -> tuple[bool, float]:
    """Whether the server says that it is live, and the seconds that took."""
    start = time.perf_counter()
    try:
        with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
            connection.sendall(LIVE)
            is_live = connection.recv(1024).startswith(b"HTTP/1.1 200")
    except OSError:
        is_live = False
    return is_live, time.perf_counter() - start


async def watch(port: int, until: asyncio.Future) -> tuple[int, int, float]:
    """How many probes were made, how many failed, and the seconds that the slowest took.

    They come from a thread. On the clients' busy loop a probe would stall between connecting and asking.
    """
    probes = []
    while not until.done():
        probes.append(await asyncio.to_thread(probe, port))
        await asyncio.sleep(0.1)
    answers, seconds = zip(*probes, strict=True)
    return len(probes), answers.count(False), max(seconds)


async def measure(project: Path, title: str, requests: list[bytes]) -> None:
    with started(project) as (port, process):
        at_rest = peak_mib(process)
        start = time.perf_counter()
        clients = asyncio.gather(*(exchange(port, request) for request in requests))
        probes, failed, slowest = await watch(port, until=clients)
        ends = ", ".join(f"{count} {end}" for end, count in Counter(clients.result()).most_common())
        seconds = time.perf_counter() - start
        memory = f"{at_rest} to {peak_mib(process)}"
    print(f"| {title} | {ends} | {seconds:.0f} | {failed} of {probes} | {slowest:.2f} | {memory} |", flush=True)


def main(project: Path) -> None:
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    rows = pq.read_table(project / "test.parquet").slice(0, 10_000).to_pylist()
    padding = "x" * ((LARGE_BYTES - len(json.dumps(rows))) // len(rows))
    body = json.dumps({"rows": [row | {"unused": padding} for row in rows]}).encode()
    stalls = [b"", b"POST /predict HTTP/1.1\r\n", post(body)[:100], post(body)[:8000]]
    print(
        "| Clients | How they ended | Seconds | Failed probes | Slowest probe, s | Memory, MiB |\n" + "|---" * 6 + "|"
    )
    for title, requests in {
        f"{STALLED:,} that stall": stalls * (STALLED // len(stalls)),
        f"{LARGE} bodies of {LARGE_BYTES >> 20} MiB": [post(body)] * LARGE,
        "The same, gzipped": [post(gzip.compress(body), b"Content-Encoding: gzip\r\n")] * LARGE,
    }.items():
        asyncio.run(measure(project, title, requests))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
