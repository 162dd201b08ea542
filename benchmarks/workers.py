"""`labelmill train` on one worker against two, each pinned to a core of its own: workers.py [ROWS].

The rows are those of scale.py. The time is the whole command's, from its start until the last worker ends.
"""

import argparse
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from labelmill import load_config
from labelmill.config.dates import parse_date
from labelmill.metrics.auc import auc
from labelmill.store.encoded import ENCODER
from labelmill.store.encoder import Encoder
from labelmill.store.trained import MODEL, TRAIN
from labelmill_models import SDM
from projects import print_heading, print_row
from scale import DATE, LABELMILL, TEST_ROWS, WATCH_SECONDS, make_rows, write_project


class Usage(NamedTuple):
    read_gib: float = 0.0  # from files
    peak_gib: float = 0.0


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def start_workers(folder: Path, count: int) -> list[psutil.Popen]:
    cluster = {"worker": [free_address() for _ in range(count)]}
    workers = []
    for index, core in enumerate(sorted(os.sched_getaffinity(0))[:count]):
        place = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        environment = os.environ | ({"TF_CONFIG": json.dumps(place)} if count > 1 else {})
        command = ["taskset", "--cpu-list", str(core), *LABELMILL, "train", "--date", DATE]
        workers.append(psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL))
    return workers


def watch(workers: list[psutil.Popen]) -> list[Usage]:
    usage = [Usage()] * len(workers)
    while any(worker.poll() is None for worker in workers):
        for index, worker in enumerate(workers):
            with contextlib.suppress(psutil.Error):  # it has just ended
                peak = max(usage[index].peak_gib, worker.memory_info().rss / 2**30)
                usage[index] = Usage(worker.io_counters().read_chars / 2**30, peak)
        time.sleep(5 * WATCH_SECONDS)
    if any(worker.returncode for worker in workers):
        sys.exit("A worker failed.")
    return usage


def score_and_discard(folder: Path) -> float:
    """The trained SDM's AUC on new rows. Its record is then removed, so that the next run trains again."""
    config = load_config(folder / "labelmill.yaml")
    date = parse_date(DATE)
    rows, truth = make_rows(np.random.default_rng(1), np.arange(TEST_ROWS))
    features = Encoder.load(ENCODER.require(config, date), config.embeddings_path).transform([rows], len(rows))
    scores = SDM.load(TRAIN["sdm"].require(config, date).folder / MODEL).predict_proba(features)[:, 1]
    TRAIN["sdm"].discard(config, date)
    return 100 * auc(truth, scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=3_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_project(folder, rows, argparse.Namespace(csv=False, sparse=0, rules=False, tfdv="skip"))
        for step in ("ingest", "validate", "encode"):
            subprocess.run([*LABELMILL, step, "--date", DATE], cwd=folder, stdout=subprocess.DEVNULL, check=True)

        print_heading("Workers", "Seconds", "Speed", "GiB that each reads", "Peak GiB of each", "Test AUC")
        seconds = {}
        for count in (1, 2):
            start = time.perf_counter()
            usage = watch(start_workers(folder, count))
            seconds[count] = time.perf_counter() - start
            print_row(
                count,
                seconds[count],
                f"{seconds[1] / seconds[count]:.2f}",
                ", ".join(f"{each.read_gib:.2f}" for each in usage),
                ", ".join(f"{each.peak_gib:.2f}" for each in usage),
                f"{score_and_discard(folder):.2f}",
            )


if __name__ == "__main__":
    main()
