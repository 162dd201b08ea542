"""Time and peak memory of each step of a day, on made-up rows with 30 features and 8 sources: scale.py [ROWS ...].

One `labelmill run` is watched. A step ends when it publishes its record, and its memory is the peak of the resident
sizes of the run and of the processes that it started, added together. The test rows are a further draw.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from labelmill import load_config
from labelmill.metrics.auc import auc

DATE = "2026-01-01"
LABELMILL = [sys.executable, "-m", "labelmill"]
PIECE_ROWS = 250_000
TEST_ROWS = 100_000
LEVELS = pa.array([f"level {number}" for number in range(12)])
ACCURACIES = np.linspace(0.5, 0.9, 8)  # of the sources that each vote on half of the rows
SPARSE_COVERAGE = 0.002
SPARSE_ACCURACY = 0.8
RULES = [
    {"name": "high", "where": "n0 + n1 > 2", "vote": 1},
    {"name": "low", "where": "n2 < -1 and c0 <> 'level 1'", "vote": 0},
    {"name": "level", "column": "c0", "regex": " [0-3]$", "vote": 1},
]
STEPS = [
    "ingest",
    "validate",
    "encode",
    "train-sdm",
    "train-cvl",
    "train-vote",
    "distill",
    "export",
    "evaluate",
    "report",
]
WATCH_SECONDS = 0.02


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gib: float


class Measured(NamedTuple):
    costs: dict[str, Cost]  # by step, and for the whole day
    trained_rows: int | None = None
    test_auc: float | None = None


def make_rows(random: np.random.Generator, ids: np.ndarray) -> tuple[pa.Table, np.ndarray]:
    """Features and true labels."""
    numbers = random.normal(size=(22, len(ids))).round(5)
    codes = random.integers(len(LEVELS), size=(8, len(ids)))
    truth = numbers[:6].sum(axis=0) + (codes[0] < 4) + random.logistic(size=len(ids)) > 2
    columns = {f"n{place}": column for place, column in enumerate(numbers)}
    columns |= {f"c{place}": LEVELS.take(column) for place, column in enumerate(codes)}
    return pa.table({"id": ids} | columns), truth


def noisy(random: np.random.Generator, truth: np.ndarray, accuracy: float) -> np.ndarray:
    return (truth ^ (random.random(len(truth)) > accuracy)).astype(np.int8)


def make_tables(rows: int, sparse: int) -> Iterator[dict[str, pa.Table]]:
    """A piece of each of the day's tables at a time."""
    random = np.random.default_rng(0)
    for start in range(0, rows, PIECE_ROWS):
        ids = np.arange(start, min(start + PIECE_ROWS, rows))
        features, truth = make_rows(random, ids)
        votes = {
            f"rule{place}": np.where(random.random(len(ids)) < 0.5, noisy(random, truth, accuracy), -1)
            for place, accuracy in enumerate(ACCURACIES)
        }
        tables = {"features": features, "votes": pa.table({"id": ids} | votes)}
        if sparse:
            cells = random.choice(len(ids) * sparse, int(len(ids) * sparse * SPARSE_COVERAGE), replace=False)
            voted, sources = np.divmod(cells, sparse)
            names = pa.array([f"rare{place}" for place in range(sparse)]).take(sources)
            labels = noisy(random, truth[voted], SPARSE_ACCURACY)
            tables["rare"] = pa.table({"id": ids[voted], "source": names, "label": labels})
        yield tables


def write_project(folder: Path, rows: int, options: argparse.Namespace) -> None:
    suffix = "csv" if options.csv else "parquet"
    writer_type = pyarrow.csv.CSVWriter if options.csv else pq.ParquetWriter
    writers = {}
    with contextlib.ExitStack() as stack:
        for tables in make_tables(rows, options.sparse):
            for name, table in tables.items():
                if name not in writers:
                    writers[name] = stack.enter_context(writer_type(folder / f"{name}.{suffix}", table.schema))
                writers[name].write_table(table)
    features, *votes = (f"{name}.{suffix}" for name in writers)
    settings = {
        "name": "scale",
        "data": {"id": "id", "features": features, "votes": [{"path": path} for path in votes]},
        "validation": {"tfdv": options.tfdv},
    }
    (folder / "labelmill.yaml").write_text(yaml.safe_dump(settings | ({"rules": RULES} if options.rules else {})))


def watch(folder: Path, commands: list[str]) -> np.ndarray:
    """Runs the commands in turn. Each row has a time, the CPU seconds until then, and the resident bytes."""
    samples = [(time.time(), 0.0, 0)]
    cpu_seconds: dict[int, float] = {}  # by process
    for command in commands:
        run = psutil.Popen([*LABELMILL, *command.split(), "--date", DATE], cwd=folder, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):  # a process has just ended
                processes = [run, *run.children(recursive=True)]
                cpu_seconds |= {process.pid: sum(process.cpu_times()[:2]) for process in processes}
                resident = sum(process.memory_info().rss for process in processes)
                samples.append((time.time(), sum(cpu_seconds.values()), resident))
            time.sleep(WATCH_SECONDS)
        if run.returncode:
            sys.exit(f"labelmill {command} ended with status {run.returncode}.")
    return np.array(samples)


def cost_between(samples: np.ndarray, start: float, end: float) -> Cost:
    times, cpu_seconds, resident = samples.T
    first, last = np.searchsorted(times, [start, end]).clip(max=len(times) - 1)
    return Cost(end - start, cpu_seconds[last] - cpu_seconds[first], resident[first : last + 1].max() / 2**30)


def auc_on_new_rows(folder: Path) -> float | None:
    features, truth = make_rows(np.random.default_rng(1), np.arange(TEST_ROWS))
    pq.write_table(features, folder / "test.parquet")
    command = [*LABELMILL, "predict", "test.parquet", "--output", "scores.parquet"]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return auc(truth, pq.read_table(folder / "scores.parquet")["score"].to_numpy())


def measure(rows: int, options: argparse.Namespace) -> Measured:
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder = Path(scratch)
        write_project(folder, rows, options)
        samples = watch(folder, options.commands)
        config = load_config(folder / "labelmill.yaml")
        records = (config.store_path / "days" / config.name / DATE).glob("*.json")
        ends = sorted((record.stat().st_mtime, record.stem) for record in records if record.stem in STEPS)
        costs = {}
        start = samples[0, 0]
        for end, step in ends:
            costs[step] = cost_between(samples, start, end)
            start = end
        costs["whole day"] = cost_between(samples, samples[0, 0], samples[-1, 0])
        version = config.repository.history().deployed
        if version is None:
            return Measured(costs)
        return Measured(costs, config.repository.metadata(version).trained_rows, auc_on_new_rows(folder))


def show(rows: int, measured: Measured, first_rows: int, first: Measured) -> None:
    print(f"\n{rows:,} rows, {rows / first_rows:g} times the first size.", end="")
    if measured.trained_rows:
        print(f" Trained on {measured.trained_rows:,}, to a test AUC of {measured.test_auc:.4f}.", end="")
    print("\n\n| Step | Seconds | Against the first | CPU seconds | Against the first | Peak GiB |")
    print("|---|---|---|---|---|---|")
    for step, cost in measured.costs.items():
        base = first.costs[step]
        wall = f"{cost.seconds:.1f} | {cost.seconds / base.seconds:.1f}"
        cpu = f"{cost.cpu_seconds:.1f} | {cost.cpu_seconds / max(base.cpu_seconds, WATCH_SECONDS):.1f}"
        print(f"| {step} | {wall} | {cpu} | {cost.peak_gib:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--csv", action="store_true", help="write the day's files as CSV, not Parquet")
    parser.add_argument(
        "--sparse", type=int, default=0, metavar="N", help="add a long table of N sources that vote on 1 row in 500"
    )
    parser.add_argument("--rules", action="store_true", help="add three rules to the config")
    parser.add_argument("--tfdv", choices=["auto", "require", "skip"], default="auto")
    parser.add_argument(
        "--commands", nargs="+", default=["run"], help="run these in place of `run`, such as: ingest validate"
    )
    parser.add_argument("--folder", type=Path, help="where to put the project; by default among the temporary files")
    options = parser.parse_args()
    results = []
    for rows in options.rows:
        results.append(measure(rows, options))
        show(rows, results[-1], options.rows[0], results[0])


if __name__ == "__main__":
    main()
