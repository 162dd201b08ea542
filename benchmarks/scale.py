"""Time and peak memory of `labelmill run` on made-up rows with 30 features and 8 sources: scale.py [ROWS ...].

Memory is the peak of the resident sizes of the run and of its TFDV process, added together.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

CONFIG = "name: scale\ndata: {id: id, features: features.parquet, votes: votes.csv}\n"


def write_project(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(22, rows)), random.integers(12, size=(8, rows), dtype=np.int8)
    truth = (numbers[:6].sum(axis=0) + (codes[0] < 4) + random.logistic(size=rows) > 2).astype(np.int8)
    levels, ids = pa.array([f"level {number}" for number in range(12)]), {"id": pa.array(np.arange(rows))}
    features = {f"n{i}": column for i, column in enumerate(numbers)} | {
        f"c{i}": levels.take(c) for i, c in enumerate(codes)
    }
    pq.write_table(pa.table(ids | features), folder / "features.parquet")
    votes = {
        f"rule{i}": np.where(random.random(rows) < 0.5, truth ^ (random.random(rows) > accuracy), -1)
        for i, accuracy in enumerate(np.linspace(0.5, 0.9, 8))
    }
    pyarrow.csv.write_csv(pa.table(ids | votes), folder / "votes.csv")
    (folder / "labelmill.yaml").write_text(CONFIG)


def measure(rows: int) -> tuple[float, float, int]:
    """Seconds, peak GiB, and the rows that were trained on."""
    with tempfile.TemporaryDirectory() as scratch:
        write_project(Path(scratch), rows)
        start, peak = time.perf_counter(), 0
        run = psutil.Popen(
            [sys.executable, "-m", "labelmill", "run", "--date", "2026-01-01"], cwd=scratch, stdout=subprocess.DEVNULL
        )
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(process.memory_info().rss for process in [run, *run.children()]))
            time.sleep(0.05)
        metadata = json.loads(Path(scratch, ".labelmill/models/scale/1/metadata.json").read_text())
        return time.perf_counter() - start, peak / 2**30, metadata["trained_rows"]


def main(sizes: list[int]) -> None:
    print("| Rows | Trained on | Seconds | Against the first | Peak GiB |\n|---|---|---|---|---|")
    first = None
    for rows in sizes:
        seconds, peak, trained = measure(rows)
        first = first or seconds
        print(f"| {rows:,} | {trained:,} | {seconds:.0f} | {seconds / first:.1f} | {peak:.1f} |", flush=True)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [500_000, 5_000_000])
