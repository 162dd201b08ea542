"""A whole `labelmill run` beside a script that only runs Snorkel and LightGBM: whole_run.py PROJECT PEER_PYTHON.

PEER_PYTHON is the interpreter of an environment with snorkel, lightgbm and pyarrow. PyTorch's build for the
CPU imports faster. The two take turns, each time on a fresh copy of the project, with its config as it is.
A first turn warms the disk's cache and Python's bytecode, and is not counted. CPU time includes child processes.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

DATE = "2026-01-01"
PEER = Path(__file__).resolve().with_name("snorkel_lightgbm.py")


class Seconds(NamedTuple):
    wall: float
    cpu: float


def childrens_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str], project: Path) -> Seconds:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch) / "project", ignore=shutil.ignore_patterns(".labelmill"))
        cpu_before = childrens_cpu()
        start = time.perf_counter()
        done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True, check=False)
        seconds = Seconds(wall=time.perf_counter() - start, cpu=childrens_cpu() - cpu_before)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    if "did not run" in done.stderr or "baseline failed" in done.stderr:
        sys.exit(f"The run left out part of its work, so its time would flatter it:\n{done.stderr}")
    return seconds


def main(project: Path, peer_python: Path, turns: int) -> None:
    commands = {
        "labelmill run": [sys.executable, "-m", "labelmill", "run", "--date", DATE],
        "Snorkel and LightGBM": [str(peer_python.absolute()), str(PEER), "."],
    }
    measured: dict[str, list[Seconds]] = {name: [] for name in commands}
    for turn in range(turns + 1):
        for name, command in commands.items():
            seconds = measure(command, project)
            if turn:
                measured[name].append(seconds)

    print(f"| {project.name}, median of {turns} | Wall seconds | Their range | CPU seconds |\n|---|---|---|---|")
    medians = []
    for name, runs in measured.items():
        walls = [run.wall for run in runs]
        median = Seconds(wall=statistics.median(walls), cpu=statistics.median(run.cpu for run in runs))
        medians.append(median)
        print(f"| {name} | {median.wall:.1f} | {min(walls):.1f} to {max(walls):.1f} | {median.cpu:.1f} |")
    ours, theirs = medians
    print(f"| Ratio | {ours.wall / theirs.wall:.2f} | | {ours.cpu / theirs.cpu:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("--turns", type=int, default=5)
    main(**vars(parser.parse_args()))
