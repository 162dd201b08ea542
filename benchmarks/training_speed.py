"""Training speed, as ratios in one run: training_speed.py BANK_CLASS_PROJECT."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # as `labelmill run` has it; the stock towers are faster so too

from labelmill_models import CVL, SDM, Student
from labelmill_models.dataset import Arrays
from labelmill_models.inputs import check_labels
from labelmill_models.nn import defaults
from labelmill_models.sdm import paper
from labelmill_models.sdm.presets import PRESETS
from projects import DATE, Task, load, print_heading, print_row
from stock_fit import stock_towers


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_interval(times: list[float]) -> float:
    return float(np.median(np.diff(times)))


def epochs(task: Task, preset: str) -> tuple[float, float]:
    """Median seconds for a stock epoch and for ours, counting only those in which all the bookkeeping runs."""
    ends: list[float] = []
    SDM(preset).fit(task.features, task.votes, progress=lambda *_: ends.append(time.perf_counter()))
    data = Arrays(task.features, check_labels(task.votes, None, len(task.votes)))
    budget = paper.BUDGET if preset == "paper" else defaults.budget(data)
    ours = median_interval(ends[: PRESETS[preset].cognition.epochs]) / budget.passes
    stock = median_interval(stock_towers(task.features.dense, task.votes, 12, preset))
    return stock, ours


def processes(project: Path, task: Task) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch) / "project", ignore=shutil.ignore_patterns(".labelmill"))
        np.savez(copy / "arrays.npz", features=task.features.dense, votes=task.votes)
        ours = [sys.executable, "-m", "labelmill", "run", "--date", DATE]
        stock = [sys.executable, str(Path(__file__).with_name("stock_fit.py").resolve()), "arrays.npz"]

        def seconds_to_run(command: list[str]) -> float:
            return seconds(lambda: subprocess.run(command, cwd=copy, check=True, capture_output=True))

        return seconds_to_run(ours), seconds_to_run(stock)


def with_sources(task: Task, sources: int) -> float:
    """Seconds for SDM, the student and CVL, when each row has about four votes from this many sources."""
    random = np.random.default_rng(0)
    shape = (len(task.truth), sources)
    right = random.random(shape) < random.uniform(0.6, 0.9, sources)
    votes = np.where(right, task.truth[:, None], 1 - task.truth[:, None])
    votes = np.where(random.random(shape) < 4 / sources, votes, -1)
    return seconds(lambda: [model.fit(task.features, votes) for model in (Student(), CVL())])


def main(project: Path) -> None:
    task = load(project)
    print_heading("Measure", "First, s", "Second, s", "Ratio")
    measures = {
        "Stock epoch against SDM's, default towers": epochs(task, "default"),
        "Stock epoch against SDM's, the paper's towers": epochs(task, "paper"),
        "`labelmill run` against 100 stock epochs": processes(project, task),
        "200 sources against 8": (with_sources(task, 200), with_sources(task, 8)),
    }
    for name, (first, second) in measures.items():
        print_row(name, f"{first:.3g}", f"{second:.3g}", f"{first / second:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
