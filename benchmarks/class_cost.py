"""The time of a whole `labelmill run` by the number of classes, on made-up rows: class_cost.py [CLASSES ...].

Every run has 5,000 rows, with a text of 20 words and five numbers, and 200 keyword rules.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

ROWS = 5000
RULES = 200
WORDS = 5000


def write_project(folder: Path, classes: int) -> None:
    """Word number n belongs to class n % classes, and the first words have a rule each."""
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=ROWS)
    words = random.integers(WORDS, size=(ROWS, 20))
    words[:, :6] = random.integers(4 * RULES // classes, size=(ROWS, 6)) * classes + truth[:, None]
    features = {f"n{number}": random.normal(size=ROWS) + (truth % 5 == number) for number in range(5)}
    features["text"] = [" ".join(f"w{word}" for word in row) for row in words]
    votes = {f"rule{word}": np.where((words == word).any(axis=1), word % classes, -1) for word in range(RULES)}
    pd.DataFrame(features).rename_axis("id").reset_index().to_parquet(folder / "features.parquet")
    pd.DataFrame(votes).rename_axis("id").to_csv(folder / "votes.csv")
    names = [f"class{number}" for number in range(classes)]
    data = {"id": "id", "features": "features.parquet", "votes": "votes.csv", "classes": names}
    (folder / "labelmill.yaml").write_text(yaml.safe_dump({"name": "classes", "data": data}))


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(classes: int) -> np.ndarray:
    """Seconds on the clock, and of the processors."""
    with tempfile.TemporaryDirectory() as scratch:
        write_project(Path(scratch), classes)
        start = np.array([time.perf_counter(), processor_seconds()])
        command = [sys.executable, "-m", "labelmill", "run", "--date", "2026-01-01"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        return np.array([time.perf_counter(), processor_seconds()]) - start


def main(counts: list[int]) -> None:
    times = {classes: measure(classes) for classes in counts}
    print("| Classes | Seconds | Against the first | Processor seconds | Against the first |\n|---|---|---|---|---|")
    for classes, seconds in times.items():
        cells = [f"{value:.0f} | {value / first:.1f}" for value, first in zip(seconds, times[counts[0]], strict=True)]
        print(f"| {classes} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [2, 20, 100])
