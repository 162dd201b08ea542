"""Writes the flights as a labelmill project."""

import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.cli.demo.flights import FEATURES, is_late, read_flights, rule_votes
from labelmill.tables.writing import write_table
from labelmill_serving import InputError

_DAYS = [dt.date(2013, 6, 1) + dt.timedelta(days) for days in range(15)]
HISTORY = _DAYS[:9]
REPLAYED = _DAYS[9:14]
UPCOMING = _DAYS[14]
SPOILED = REPLAYED[2]  # the day on which the rule left_late votes the wrong way
GOLD_SHARE = 0.15
CONFIG = """\
# The flights example. Data: nycflights13 (CC0). The rules behind the votes are model-written.
name: flights
data:
  id: id
  features: data/{date}/features.parquet
  votes: data/{date}/votes.csv
  gold: data/{date}/gold.csv
report:
  slices: [origin, distance]
"""


def write_demo(folder: Path) -> Path:
    """Write the flights project, and return its config's path.

    Args:
        folder: A new or empty folder, or one that already holds this project. Any other is refused.

    Example:
        >>> write_demo(Path("flights")).as_posix()  # doctest: +SKIP
        'flights/labelmill.yaml'
    """
    config = folder / "labelmill.yaml"
    holds_demo = config.is_file() and config.read_bytes().startswith(CONFIG.encode()[:60])
    if holds_demo and (folder / "upcoming.csv").exists():
        return config
    if not holds_demo and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one: labelmill demo FOLDER.")
    flights = read_flights()
    folder.mkdir(parents=True, exist_ok=True)
    config.write_text(CONFIG)
    for date in HISTORY + REPLAYED:
        _write_day(_flights_on(flights, date), date, folder / "data" / date.isoformat())
    upcoming = _flights_on(flights, UPCOMING)
    write_table([upcoming.select(["id", *FEATURES])], folder / "upcoming.csv")
    return config


def _write_day(flights: pa.Table, date: dt.date, folder: Path) -> None:
    votes = rule_votes(flights)
    if date == SPOILED:
        votes["left_late"] = np.where(votes["left_late"] == 1, 0, -1)
    labels = pa.table({"id": flights["id"], "label": is_late(flights)})
    has_gold = np.random.default_rng(date.toordinal()).random(len(flights)) < GOLD_SHARE
    write_table([flights.select(["id", *FEATURES])], folder / "features.parquet")
    write_table([pa.table({"id": flights["id"], **votes})], folder / "votes.csv")
    write_table([labels.filter(has_gold)], folder / "gold.csv")


def _flights_on(flights: pa.Table, date: dt.date) -> pa.Table:
    return flights.filter((pc.field("month") == date.month) & (pc.field("day") == date.day))
