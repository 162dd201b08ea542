"""What a text encoder costs for each served row: encoder_cost.py PROJECT [ENCODER].

PROJECT is a benchmark project with a text column. It is trained with the encoder and without, and the two servers are
asked in turns, so that a busy spell slows both alike. Each server has one core.
"""

import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow.parquet as pq

import labelmill
from labelmill_serving import Repository
from projects import DATE, print_heading, print_row

WORDS = {"Short, 12 words": 12, "Long, 150 words": 150}  # the long ones fill the encoder's 128 tokens
REQUESTS = {1: 100, 100: 5}  # how many are timed, by their number of rows
SERVER_CORE = max(os.sched_getaffinity(0))


class Server(NamedTuple):
    process: psutil.Process
    connection: http.client.HTTPConnection

    def seconds(self, rows: list[dict[str, object]]) -> float:
        body = json.dumps({"rows": rows}, default=str)
        start = time.perf_counter()
        self.connection.request("POST", "/predict", body)
        response = self.connection.getresponse()
        reply = response.read()
        if response.status != 200:
            sys.exit(reply.decode())
        return time.perf_counter() - start


def trained(project: Path, encoder: str | None, store: Path) -> Repository:
    config = labelmill.load_config(project / "labelmill.yaml")
    changes = {
        "store": str(store),
        "columns": config.columns.model_copy(update={"text_encoder": encoder}),
        "train": config.train.model_copy(update={"baselines": []}),
        "validation": config.validation.model_copy(update={"tfdv": "skip"}),
    }
    config = config.model_copy(update=changes)
    labelmill.run(config, DATE)
    return config.repository


@contextlib.contextmanager
def serving(repository: Repository) -> Iterator[Server]:
    serve = [sys.executable, "-m", "labelmill", "serve", "--repository", str(repository.path), "--port", "0"]
    with subprocess.Popen(["taskset", "-c", str(SERVER_CORE), *serve], stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(found[1] for line in process.stderr if (found := re.search(r"Listening on .*:(\d+)", line)))
            yield Server(psutil.Process(process.pid), http.client.HTTPConnection("127.0.0.1", int(port)))
        finally:
            process.terminate()


def requests(project: Path, texts: list[str], words: int, size: int) -> Iterator[list[dict[str, object]]]:
    """Test rows whose texts are drawn from the test set's words, so that no two are the same."""
    rows = pq.read_table(project / "test.parquet").to_pylist()
    pool = np.array([word for row in rows for name in texts for word in (row[name] or "").split() if word.isalpha()])
    random = np.random.default_rng(0)
    for _ in range(REQUESTS[size]):
        drawn = [rows[place] for place in random.integers(len(rows), size=size)]
        yield [row | {name: " ".join(random.choice(pool, words)) for name in texts} for row in drawn]


def print_comparison(what: str, without: float, with_encoder: float) -> None:
    print_row(what, f"{without:.3g}", f"{with_encoder:.3g}", f"{with_encoder / without:.1f}")


def main(project: Path, encoder: str = "Xenova/all-MiniLM-L6-v2") -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        repositories = [trained(project, None, Path(scratch, "bag")), trained(project, encoder, Path(scratch, "both"))]
        servers = [stack.enter_context(serving(repository)) for repository in repositories]
        texts = [column.name for column in repositories[0].metadata("1").columns if column.kind == "text"]
        print_heading("", "Bag alone", "With the encoder", "Ratio")
        for length, words in WORDS.items():
            for size in REQUESTS:
                times = [[server.seconds(rows) for server in servers] for rows in requests(project, texts, words, size)]
                print_comparison(f"{length}, {size} a request: ms a row", *np.median(times, axis=0) * 1000 / size)
        sizes = [sum(file.stat().st_size for file in repository.folder("1").iterdir()) for repository in repositories]
        print_comparison("A version on disk, MB", *np.divide(sizes, 1e6))
        print_comparison("The server's memory, MB", *(server.process.memory_info().rss / 1e6 for server in servers))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
