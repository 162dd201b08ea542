"""How long a look at the rules takes, against Snorkel's PandasLFApplier and LFAnalysis: rules_speed.py [TEXTS...].

The comments are made up, and all differ. The ten rules are given to labelmill in its config, and as the Snorkel
labelling functions that Snorkel itself gets. A command's time has Python's start, the imports and reading the CSV file.
The contenders take turns, each time is a median, and their figures must agree. Snorkel must be importable.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import yaml

SIZES = [2_000, 100_000]
ROUNDS = 3
PATTERNS = {"link": (r"https?://", 1), "check": (r"(?i)check.*out", 1), "money": (r"\$\d+", 1), "shout": ("!{2,}", 0)}
WORDS = {
    "plug": (["subscribe", "my channel"], 1),
    "plea": (["please", "plz"], 1),
    "music": (["song", "music", "video"], 0),
    "praise": (["love", "best", "awesome"], 0),
}
CONDITIONS = {"short": ("length(text) < 40", "len(x.text) < 40", 0), "liked": ("likes > 8", "x.likes > 8", 0)}
PHRASES = ["http://example.com/a", "Check it out", "$100", "wow!!", *(w for words, _ in WORDS.values() for w in words)]
FIGURES = ["coverage", "overlaps", "conflicts"]

SNORKEL = """
import json, time
import pandas as pd
from snorkel.labeling import LFAnalysis, PandasLFApplier
from lfs import LFS

rows = pd.read_csv("rows.csv")
cpu, wall = time.process_time(), time.perf_counter()
summary = LFAnalysis(PandasLFApplier(LFS).apply(rows, progress_bar=False), LFS).lf_summary()
seconds = [time.process_time() - cpu, time.perf_counter() - wall]
rules = summary[["Coverage", "Overlaps", "Conflicts"]].rename(columns=str.lower).to_dict("index")
print(json.dumps({"rules": rules, "seconds": seconds}))
"""
COMMANDS = {
    "`labelmill rules`": ["-m", "labelmill", "rules", "--json"],
    "`labelmill rules`, on Snorkel's functions": ["-m", "labelmill", "rules", "--json", "-c", "functions.yaml"],
    "Snorkel, the whole script": ["-c", SNORKEL],
}
IN_PROCESS = "Snorkel, applying and analysing alone"


def write_rows(path: Path, size: int) -> None:
    random = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    vocabulary = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(5000)]
    for rank, phrase in zip(range(10, 1000, 3), PHRASES, strict=False):
        vocabulary[rank] = phrase
    frequency = 1 / np.arange(1, len(vocabulary) + 1)
    lengths = 3 + random.geometric(1 / 18, size)
    words = np.array(vocabulary, object)[random.choice(len(vocabulary), lengths.sum(), p=frequency / frequency.sum())]
    texts = [" ".join([*part, f"#{row}"]) for row, part in enumerate(np.split(words, lengths.cumsum()[:-1]))]
    pyarrow.csv.write_csv(pa.table({"id": np.arange(size), "text": texts, "likes": random.poisson(5, size)}), path)


def write_rules(folder: Path) -> None:
    rules: list[dict[str, object]] = []
    lines = ["import re", "from snorkel.labeling import LabelingFunction", "LFS = []"]

    def add(name: str, vote: int, entry: dict[str, object], test: str, pattern: str = "") -> None:
        rules.append({"name": name, "vote": vote, **entry})
        if pattern:
            lines.append(f"{name} = re.compile({pattern!r})")
        lines.append(f"LFS.append(LabelingFunction({name!r}, lambda x: {vote} if {test} else -1))")

    for name, (pattern, vote) in PATTERNS.items():
        add(name, vote, {"column": "text", "regex": pattern}, f"{name}.search(x.text)", pattern)
    for name, (words, vote) in WORDS.items():
        add(name, vote, {"column": "text", "words": words}, f"{name}.search(x.text)", rf"(?i)\b({'|'.join(words)})\b")
    for name, (condition, test, vote) in CONDITIONS.items():
        add(name, vote, {"where": condition}, test)
    (folder / "lfs.py").write_text("\n".join(lines))
    project = {"name": "comments", "data": {"id": "id", "features": "rows.csv"}, "columns": {"text": ["text"]}}
    (folder / "labelmill.yaml").write_text(yaml.safe_dump(project | {"rules": rules}))
    functions = {"name": "functions", "rules": [{"python": "lfs.py:LFS"}]}
    (folder / "functions.yaml").write_text(yaml.safe_dump(project | functions))


def timed(arguments: list[str], folder: Path) -> tuple[list[float], dict]:
    """The command's CPU time and wall time, and what it printed."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    # As after an install, the modules are compiled already.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    cpu_before = cpu()
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [cpu() - cpu_before, time.perf_counter() - start], json.loads(done.stdout)


def measure(folder: Path) -> dict[str, list[float]]:
    times = defaultdict(list)
    for _ in range(ROUNDS):
        figures = []
        for contender, arguments in COMMANDS.items():
            seconds, printed = timed(arguments, folder)
            times[contender].append(seconds)
            if "seconds" in printed:
                times[IN_PROCESS].append(printed["seconds"])
            figures.append([[rule[key] for key in FIGURES] for _, rule in sorted(printed["rules"].items())])
        for ours in figures[:-1]:
            np.testing.assert_allclose(ours, figures[-1])
    return {contender: list(map(statistics.median, zip(*each, strict=True))) for contender, each in times.items()}


def main(sizes: list[int]) -> None:
    print("| Texts | Contender | CPU, s | Wall, s | CPU, against Snorkel's applying and analysing |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_rules(folder)
        write_rows(folder / "rows.csv", 100)
        for arguments in COMMANDS.values():
            timed(arguments, folder)
        for size in sizes:
            write_rows(folder / "rows.csv", size)
            times = measure(folder)
            for contender, (cpu, wall) in times.items():
                print(f"| {size:,} | {contender} | {cpu:.2f} | {wall:.2f} | {cpu / times[IN_PROCESS][0]:.2f} |")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)
