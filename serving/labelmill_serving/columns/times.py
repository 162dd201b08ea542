"""Times as people and programs write them, as seconds since 1970 in UTC. One with no zone is taken to be in UTC."""

import datetime as dt
import email.utils
import functools
import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.dates import read_as, read_date
from labelmill_serving.columns.printing import PER_SECOND, Values, decoded
from labelmill_serving.columns.values import as_texts, map_distinct

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
SECOND = dt.timedelta(seconds=1)
EARLIEST = (dt.datetime.min.replace(tzinfo=dt.UTC) - EPOCH) // SECOND
LATEST = (dt.datetime.max.replace(tzinfo=dt.UTC) - EPOCH) // SECOND
LARGEST_COUNT = 1e11  # as seconds this is the year 5138, so a larger count is in a finer unit
SMALLEST_COUNT = 80_000  # a smaller one is a year, an hour or a spreadsheet's day
LONGEST_TIME = 64  # characters

_NUMERAL = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?", re.ASCII)
_DIGITS_ALONE = re.compile(r"((?:19|20)\d{6}(\d{6})?)(?:\.0)?", re.ASCII)
_CLOCK = re.compile(
    r"(?:(?P<date>.+?),?[ T]+)?(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d)?)(?:[.,]\d+)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
_MAIL_DATE = re.compile(r"\w{3}, \d\d? \w{3} \d{4} [\d:]+ (?:[+-]\d{4}|GMT|UTC?)")
_read_date = functools.lru_cache(65_536)(read_date)


def as_seconds(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """Whole seconds as float64 with NaN where missing, and the positions of the values that are not times.

    >>> as_seconds(pa.array(["1970-01-02T09:00:00+09:00", "NaT", "soon"]))
    (array([86400.,    nan,    nan]), array([2]))
    """
    values = decoded(values)
    if pa.types.is_timestamp(values.type):
        counts = values.cast(pa.int64()).fill_null(0).to_numpy()
        seconds = np.clip(counts // PER_SECOND[values.type.unit], EARLIEST, LATEST)
        return np.where(values.is_null().to_numpy(zero_copy_only=False), np.nan, seconds), np.empty(0, int)
    texts = as_texts(values)
    seconds = map_distinct(read_time, texts, pa.float64()).to_numpy(zero_copy_only=False)
    is_present = pc.not_equal(texts, "").to_numpy(zero_copy_only=False)
    return seconds, np.flatnonzero(np.isnan(seconds) & is_present)


def read_time(text: str) -> int | None:
    """The second that a text means, or None if it means none or could mean two.

    >>> {read_time(text) for text in ("2026-01-31 14:30Z", "1/31/2026 2:30 PM", "1769869800", "1769869800000")}
    {1769869800}
    """
    if len(text) > LONGEST_TIME:
        return None
    if _NUMERAL.fullmatch(text):
        return _read_numeral(text)
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        try:
            moment = _read_spelling(text)
        except ValueError:
            return None
    return _seconds(moment)


def _read_numeral(text: str) -> int | None:
    """A date such as 20260131, or seconds, milliseconds, microseconds or nanoseconds since 1970."""
    digits = _DIGITS_ALONE.fullmatch(text)
    if digits and read_as(digits[1], "%Y%m%d%H%M%S" if digits[2] else "%Y%m%d"):
        return _seconds(dt.datetime.fromisoformat(f"{digits[1][:8]}T{digits[2] or '00'}"))
    count = float(text)
    if 0 < count < SMALLEST_COUNT:
        return None
    for per_second in PER_SECOND.values():
        if abs(count) < LARGEST_COUNT * per_second:
            return max(math.floor(count / per_second), EARLIEST)
    return None


def _read_spelling(text: str) -> dt.datetime:
    """A date in any clear spelling, a time of day, or both. Raises `ValueError`."""
    if _MAIL_DATE.fullmatch(text):
        return email.utils.parsedate_to_datetime(text)
    clock = _CLOCK.fullmatch(text)
    spelled_date = clock["date"] if clock else text
    date = EPOCH.date() if spelled_date is None else _read_date(spelled_date)
    if date is None:
        raise ValueError(f"{spelled_date!r} is not one date")
    if clock is None:
        return dt.datetime.combine(date, dt.time())
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].upper() == "PM" else 0)
    return dt.datetime.fromisoformat(f"{date}T{hour:02}{clock['rest']}{clock['offset'] or ''}")


def _seconds(moment: dt.datetime) -> int:
    zoned = moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)
    return min(max((zoned - EPOCH) // SECOND, EARLIEST), LATEST)
