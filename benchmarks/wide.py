"""Time of ingest and validate on wide tables of made-up rows: wide.py [--tfdv] [--parquet] [--rows N] [COLUMNS ...].

One column in ten is a category. The second day is compared with the first. Where the steps are linear in the columns,
the times grow as the columns do.
"""

import argparse
import datetime as dt
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from labelmill import load_config
from labelmill.pipeline.validation import validate
from labelmill.steps.ingest.step import ingest

DAYS = [dt.date(2026, 1, 1), dt.date(2026, 1, 2)]
LEVELS = pa.array(["north", "east", "south", "west"])
WARM_UP_COLUMNS = 10  # a first, untimed run pays for the imports and for starting TFDV


def write_day(folder: Path, date: dt.date, rows: int, columns: int, parquet: bool) -> None:
    random = np.random.default_rng(date.toordinal())
    ids = {"id": [f"{date}-{row}" for row in range(rows)]}
    features = {}
    for number in range(columns):
        if number % 10:
            features[f"n{number}"] = random.normal(size=rows).round(4)
        else:
            features[f"c{number}"] = LEVELS.take(random.integers(len(LEVELS), size=rows))
    votes = {f"rule{number}": random.integers(-1, 2, rows) for number in range(3)}
    day = folder / str(date)
    day.mkdir()
    if parquet:
        pq.write_table(pa.table(ids | features), day / "features.parquet")
    else:
        pyarrow.csv.write_csv(pa.table(ids | features), day / "features.csv")
    pyarrow.csv.write_csv(pa.table(ids | votes), day / "votes.csv")


def measure(rows: int, columns: int, tfdv: bool, parquet: bool) -> list[float]:
    """The seconds that ingest and validate take on the first day, and then on the second."""
    settings = {
        "name": "wide",
        "data": {"id": "id", "features": "{date}/features.*", "votes": "{date}/votes.csv"},
        "validation": {"tfdv": "require" if tfdv else "skip"},
    }
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "labelmill.yaml")
        path.write_text(yaml.safe_dump(settings))
        config = load_config(path)
        for date in DAYS:
            write_day(path.parent, date, rows, columns, parquet)
            for step in (ingest, validate):
                start = time.perf_counter()
                step(config, date)
                seconds.append(time.perf_counter() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("columns", nargs="*", type=int, default=[500, 5000])
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--tfdv", action="store_true", help="validate with TFDV as well")
    parser.add_argument("--parquet", action="store_true", help="write the features as Parquet, not CSV")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    measure(options.rows, WARM_UP_COLUMNS, options.tfdv, options.parquet)

    print("| Columns | Ingest, day 1 | Validate, day 1 | Ingest, day 2 | Validate, day 2 |\n|---|---|---|---|---|")
    times = []
    for columns in options.columns:
        times.append(measure(options.rows, columns, options.tfdv, options.parquet))
        print(f"| {columns:,} | {' | '.join(f'{seconds:.1f} s' for seconds in times[-1])} |", flush=True)
    ratios = " | ".join(f"{last / first:.1f}" for first, last in zip(times[0], times[-1], strict=True))
    print(f"| Ratio, for {options.columns[-1] / options.columns[0]:g} times the columns | {ratios} |")


if __name__ == "__main__":
    main()
