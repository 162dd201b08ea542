"""Time columns: the hour, the weekday, the day of the month and the month, all in UTC."""

import datetime as dt
import math
import string
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.graph import Block, Encoding, GraphBuilder, floats, ints
from labelmill_serving.columns.kind import NumberKind
from labelmill_serving.columns.printing import Values
from labelmill_serving.columns.sample import Sample
from labelmill_serving.columns.times import EARLIEST, LATEST, as_seconds, read_time
from labelmill_serving.columns.values import share_matching

HOUR = 3600
DAY = 24 * HOUR
LEAP_CYCLE = 1461  # days, after which the calendar repeats between 1901 and 2099
WHOLE_CYCLES = 100 * 7 * LEAP_CYCLE * DAY  # added to any time, it makes it positive and leaves its place in each cycle
ISO_DATE = r"^\d{4}-\d\d-\d\d($|[T ]\d)"
TREND_DAYS = 180  # the span from which how late a time is becomes a feature
TREND_RAMPS = 6
OUTLIERS = 0.02  # at each end, such as 1970-01-01 in place of a missing value

_DATES = np.arange(LEAP_CYCLE).astype("datetime64[D]")
_MONTHS = _DATES.astype("datetime64[M]")


class Cycle(NamedTuple):
    """A part of the calendar. A time's place in it is `places[seconds // step % len(places)]`."""

    step: int
    places: np.ndarray
    span_days: int  # what training must cover. On fewer days, the place would only stand for the day.


CYCLES = {
    "hour": Cycle(step=HOUR, places=np.arange(24), span_days=0),
    "weekday": Cycle(step=DAY, places=np.arange(7), span_days=0),
    "day of the month": Cycle(step=DAY, places=(_DATES - _MONTHS).astype(np.int64), span_days=56),
    "month": Cycle(step=DAY, places=_MONTHS.astype(np.int64) % 12, span_days=330),
}


class Time(NumberKind):
    name = "time"
    singular = "a time"
    plural = "times"
    advice = "Write a time such as 2026-01-31T14:30:00Z, or nothing."
    group_measure = "UTC hour"
    drift_measure = group_measure
    dtype = np.float64
    json_types = frozenset({str})
    json_expected = "a time as a string, seconds since 1970, or null"
    extreme_values = (dt.datetime(9999, 12, 31, tzinfo=dt.UTC), dt.datetime(1, 1, 1, tzinfo=dt.UTC))

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "number", "null"], "examples": ["2026-01-31T14:30:00Z"]}

    def recognises(self, sample: Sample) -> bool:
        """The types of dates and times, and strings that are all in ISO 8601."""
        arrow_type = sample.values.type
        if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type) or pa.types.is_time(arrow_type):
            return True
        if not sample.starts_with(*string.digits) or share_matching(sample.distinct, ISO_DATE) < 1:
            return False
        return not len(self.unreadable(sample.distinct))

    def parse(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        return as_seconds(values)

    def clean(self, values: Values) -> pa.Array:
        return pa.array(as_seconds(values)[0], from_pandas=True).cast(pa.int64()).cast(pa.timestamp("s", "UTC"))

    def clean_json(self, values: list[Any]) -> list[Any] | np.ndarray:
        seconds = list(map(read_time, values))
        return self.feed_json(values) if None in seconds else seconds

    def for_groups(self, cleaned: pa.ChunkedArray) -> pa.ChunkedArray:
        """The hour. The date moves on every day, and that is no drift."""
        return pc.hour(cleaned.cast(pa.timestamp("s"))).cast(pa.float64())

    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        for name, seconds in columns.items():
            encoding.dense += _blocks(encoding.graph, encoding.graph.input(name, self.dtype), seconds)


def _blocks(graph: GraphBuilder, raw: str, seconds: np.ndarray) -> list[Block]:
    """Every value is within [0, 1], whatever the time."""
    present = seconds[~np.isnan(seconds)].astype(np.int64)
    missing = graph.op("IsNaN", raw)
    # Where training had no missing value this flag is constant, and the networks ignore it.
    blocks = [Block(graph.op("Unsqueeze", graph.cast(missing, np.float32), ints(1)), 1)]
    if not len(present):
        return blocks

    filled = graph.op("Where", missing, np.array([np.median(present)]), raw)
    bounded = graph.op("Min", graph.op("Max", filled, np.array([EARLIEST], float)), np.array([LATEST], float))
    positive = graph.cast(graph.op("Add", bounded, np.array([WHOLE_CYCLES], float)), np.int64)
    first, last = np.quantile(present, [OUTLIERS, 1 - OUTLIERS], method="nearest")
    span_days = (last - first) / DAY
    for cycle in CYCLES.values():
        places = cycle.places[present // cycle.step % len(cycle.places)]
        if span_days >= cycle.span_days and places.min() < places.max():
            table = _fit_table(places, size=cycle.places.max() + 1)
            steps = graph.op("Mod", graph.op("Div", positive, ints(cycle.step)), ints(len(cycle.places)))
            place = graph.op("Where", missing, ints(len(table) - 1), graph.op("Gather", cycle.places, steps))
            blocks.append(Block(graph.op("Gather", table, place), table.shape[1]))
    if span_days >= TREND_DAYS:
        blocks.append(_trend(graph, bounded, np.clip(present, first, last)))
    return blocks


def _fit_table(places: np.ndarray, size: int) -> np.ndarray:
    """For each place in a cycle, and last for a missing time: a one-hot flag, and its point on a circle.

    A place that training did not see has the mean of those that it did, and so moves no score.
    """
    counts = np.bincount(places, minlength=size)
    seen = counts > 0
    angles = 2 * math.pi * np.arange(size) / size
    table = np.column_stack([np.eye(size)[:, seen], (1 + np.sin(angles)) / 2, (1 + np.cos(angles)) / 2])
    mean = np.average(table, axis=0, weights=counts)
    return np.vstack([np.where(seen[:, None], table, mean), mean]).astype(np.float32)


def _trend(graph: GraphBuilder, seconds: str, training: np.ndarray) -> Block:
    """Ramps from 0 to 1 between quantiles. A time after all of training's reads as the latest of them."""
    edges = np.unique(np.quantile(training, np.linspace(0, 1, TREND_RAMPS + 1)))
    elapsed = graph.op("Sub", graph.op("Unsqueeze", seconds, ints(1)), edges[:-1])
    ramps = graph.cast(graph.op("Div", elapsed, np.diff(edges)), np.float32)
    return Block(graph.op("Min", graph.op("Max", ramps, floats(0)), floats(1)), len(edges) - 1)
