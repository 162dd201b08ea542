"""Peak memory of reading and scoring one table, in each format and at several sizes: streaming.py [ROWS ...].

The rows are scale.py's, with 30 features. Each job has a process of its own, whose peak Linux reports.
"""

import argparse
import contextlib
import datetime as dt
import multiprocessing
import os
import re
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from labelmill import load_config, predict
from labelmill.tables import stream_table
from labelmill.tables.database import Query
from scale import DATE, LABELMILL, make_tables, write_project

FORMATS = ["csv", "jsonl", "parquet", "sqlite"]
TRAINING_ROWS = 2000


def write(path: Path, rows: int) -> None:
    table = pa.concat_tables(tables["features"] for tables in make_tables(rows, sparse=0))
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(table, path)
    elif path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=rows)
    elif path.suffix == ".jsonl":
        table.to_pandas().to_json(path, orient="records", lines=True)
    else:
        with contextlib.closing(sqlite3.connect(path)) as database:
            table.to_pandas().to_sql("features", database, index=False, chunksize=50_000)


def read(path: Path) -> int:
    if path.suffix != ".sqlite":
        return sum(map(len, stream_table([str(path)], ["id"])))
    os.environ["ROWS_URL"] = f"sqlite:///{path}"
    query = Query(sql="select * from features", date=dt.date.today(), variable="ROWS_URL", folder=path.parent, name="")
    return sum(map(len, query.batches()))


def score(path: Path) -> int:
    return predict(load_config(path.with_name("labelmill.yaml")), path, path.with_name("scores.csv"))


def measure(job: Callable[[Path], int], path: Path, rows: int) -> str:
    if job(path) != rows:
        raise RuntimeError(f"{job.__name__} did not give {rows} rows of {path.name}.")
    peak_kib = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
    return f"{peak_kib / 1024:.0f} | {time.process_time():.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[370_000, 1_480_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    processes = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, processes.Pool(1, maxtasksperchild=1) as pool:
        folder = Path(scratch)
        write_project(folder, TRAINING_ROWS, argparse.Namespace(csv=False, sparse=0, rules=False, tfdv="skip"))
        subprocess.run([*LABELMILL, "run", "--date", DATE], cwd=folder, capture_output=True, check=True)
        print("| Format | Rows | MB | Reading: peak MiB | CPU seconds | `predict`: peak MiB | CPU seconds |")
        print("|---|---|---|---|---|---|---|")
        for suffix in options.formats:
            for rows in options.rows:
                path = folder / f"rows.{suffix}"
                pool.apply(write, (path, rows))
                reading = pool.apply(measure, (read, path, rows))
                scoring = "|" if suffix == "sqlite" else pool.apply(measure, (score, path, rows))
                print(f"| {suffix} | {rows:,} | {path.stat().st_size / 1e6:.0f} | {reading} | {scoring} |", flush=True)
                path.unlink()


if __name__ == "__main__":
    main()
