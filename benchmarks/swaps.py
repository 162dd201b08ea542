"""How often validation blocks an ordinary day of a many-class task, and a day with two classes swapped.

    python benchmarks/swaps.py TASKS trec massive18 labelme

A task's rows are dealt at random into five days, ten times over; the first day stays the same. The swaps are on the
fifth day, in every source or in the one with the most votes for the pair. Each case runs with no model, as in a
catch-up, and with the first day's model deployed.
"""

import datetime as dt
import itertools
import logging
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from labelmill import Config, load_config, run
from labelmill.pipeline.validation import validate
from labelmill.steps.ingest.step import ingest

DAYS = [dt.date(2026, 1, 1) + dt.timedelta(offset) for offset in range(5)]
DEALS = 10
PAIRS_A_DEAL = 3


def write(folder: Path, date: dt.date, features: pd.DataFrame, votes: pd.DataFrame) -> None:
    day = folder / "data" / str(date)
    day.mkdir(parents=True, exist_ok=True)
    features.to_parquet(day / "features.parquet")
    votes[votes.id.isin(features.id)].to_csv(day / "votes.csv", index=False)


def is_blocked(config: Config, date: dt.date) -> bool:
    ingest(config, date)
    return bool(validate(config, date).result.blocking)


def swapped(votes: pd.DataFrame, pair: tuple[str, str], everywhere: bool) -> pd.DataFrame:
    affected = votes.label.isin(pair)
    if affected.any() and not everywhere:
        affected &= votes.source == votes.source[affected].mode()[0]
    return votes.assign(label=votes.label.mask(affected, votes.label.map(dict([pair, pair[::-1]]))))


def measure(task: Path, scratch: Path, with_model: bool) -> dict[str, list[bool]]:
    settings = yaml.safe_load((task / "labelmill.yaml").read_text())
    features = pd.read_parquet(next(task.glob("data/*/features.parquet"))).sample(frac=1, random_state=0)
    votes = pd.read_csv(next(task.glob("data/*/votes.csv")), dtype=str)
    if "source" not in votes:
        votes = votes.melt("id", var_name="source", value_name="label").dropna()
    first = scratch / "first"
    size = len(features) // len(DAYS)
    write(first, DAYS[0], features[:size], votes)
    settings |= {"validation": {"tfdv": "skip"}, "train": {"baselines": []}}
    (first / "labelmill.yaml").write_text(yaml.safe_dump(settings))
    config = load_config(first / "labelmill.yaml")
    is_blocked(config, DAYS[0])
    if with_model:
        run(config, DAYS[0])

    pairs = list(itertools.combinations(settings["data"]["classes"], 2))
    order = np.random.default_rng(0).permutation(len(pairs))
    chosen = itertools.cycle(pairs[place] for place in order)
    blocked = defaultdict(list)
    for deal in range(DEALS):
        folder = shutil.copytree(first, scratch / str(deal))
        config = load_config(folder / "labelmill.yaml")
        rest = features[size:].sample(frac=1, random_state=deal)
        for number, date in enumerate(DAYS[1:]):
            rows = rest[number * size :][:size]
            write(folder, date, rows, votes)
            blocked["ordinary days"].append(is_blocked(config, date))
        for pair in itertools.islice(chosen, PAIRS_A_DEAL):
            for case, everywhere in {"swapped in all sources": True, "swapped in one": False}.items():
                write(folder, DAYS[-1], rows, swapped(votes[votes.id.isin(rows.id)], pair, everywhere))
                blocked[case].append(is_blocked(config, DAYS[-1]))
    return blocked


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for name, with_model in itertools.product(sys.argv[2:], [False, True]):
        with tempfile.TemporaryDirectory() as scratch:
            results = measure(Path(sys.argv[1], name), Path(scratch), with_model)
        figures = [f"{case} {sum(each)}/{len(each)}" for case, each in results.items()]
        print(name, "with a model:" if with_model else "with no model:", ", ".join(figures), flush=True)
