"""Writes the flights as a labelmill project."""

import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.cli.demo.flights import FEATURES, FOR_RULES, is_late, read_flights, with_units
from labelmill.tables.writing import write_table
from labelmill_serving import InputError

_DAYS = [dt.date(2013, 6, 1) + dt.timedelta(days) for days in range(15)]
HISTORY = _DAYS[:9]
REPLAYED = _DAYS[9:14]
UPCOMING = _DAYS[14]
SPOILED = REPLAYED[2]  # the day on which the column distance is not numbers
GOLD_SHARE = 0.15
HEADING = "# The flights example. Data: nycflights13 (CC0)."
CONFIG = (
    HEADING
    + """ The rules are model-written.
name: flights
data:
  id: id
  features: data/{date}/features.parquet
  gold: data/{date}/gold.csv
columns:
  ignore: [dep_delay, air_time, air_time_mean, flight]  # for the rules alone: the model must score before take-off
report:
  slices: [origin, distance]
rules:  # 1 is late
  - {name: left_late, where: 'dep_delay > 20', vote: 1}
  - {name: left_early, where: 'dep_delay < -2', vote: 0}
  - {name: slow_flight, where: 'air_time - air_time_mean > 12', vote: 1}
  - {name: fast_flight, where: 'air_time - air_time_mean < -12', vote: 0}
  - {name: evening, where: 'sched_dep_time >= 1800', vote: 1}
  - {name: early_morning, where: 'sched_dep_time < 900', vote: 0}
  - {name: rain_or_fog, where: 'precip > 0 or visib < 3', vote: 1}
  - {name: lucky_number, where: 'flight % 7 = 0', vote: 1}  # useless on purpose
"""
)


def write_demo(folder: Path) -> Path:
    """Write the flights project, and return its config's path.

    Args:
        folder: A new or empty folder, or one that already holds this project. Any other is refused.

    Example:
        >>> write_demo(Path("flights")).as_posix()  # doctest: +SKIP
        'flights/labelmill.yaml'
    """
    config = folder / "labelmill.yaml"
    holds_demo = config.is_file() and config.read_bytes().startswith(HEADING.encode())
    if holds_demo and (folder / "upcoming.csv").exists():
        return config
    if not holds_demo and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Give demo the name of a new one.")
    flights = read_flights()
    folder.mkdir(parents=True, exist_ok=True)
    config.write_text(CONFIG)
    for date in HISTORY + REPLAYED:
        _write_day(_flights_on(flights, date), date, folder / "data" / date.isoformat())
    upcoming = _flights_on(flights, UPCOMING)
    write_table([upcoming.select(["id", *FEATURES])], folder / "upcoming.csv")
    return config


def _write_day(flights: pa.Table, date: dt.date, folder: Path) -> None:
    if date == SPOILED:
        flights = with_units(flights)
    labels = pa.table({"id": flights["id"], "label": is_late(flights)})
    has_gold = np.random.default_rng(date.toordinal()).random(len(flights)) < GOLD_SHARE
    write_table([flights.select(["id", *FEATURES, *FOR_RULES])], folder / "features.parquet")
    write_table([labels.filter(has_gold)], folder / "gold.csv")


def _flights_on(flights: pa.Table, date: dt.date) -> pa.Table:
    return flights.filter((pc.field("month") == date.month) & (pc.field("day") == date.day))
