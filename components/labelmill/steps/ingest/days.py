"""The day, or the moment, that each cell of a column of dates or times stands for."""

import datetime as dt
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving import InputError
from labelmill_serving.columns import as_numbers, as_strings, as_texts, category
from labelmill_serving.columns.dates import read_as, read_date

DATE_STYLES = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%Y%m%d")
TIME_OF_DAY = r"[ T]\d\d?:\d\d.*"
EPOCH = r"^1\d{9}(\d{3})?(\.\d+)?$"  # seconds or milliseconds since 1970, from 2001 to 2033
NEVER = dt.date.max  # stands for a text that is no date


def read_days(values: pa.ChunkedArray, where: str, latest: dt.date, advice: str, past_only: bool = False) -> pa.Array:
    """Each value's day as it is written, or null for an empty one. A number of seconds since 1970 is in UTC.

    Slashes can put the day or the month first. One way must fit every value; of two that do, the one holds
    that has no day after `latest`. With `past_only`, such a day is refused.

    >>> read_days(pa.chunked_array([["13/01/2026 08:30", "01/02/2026", ""]]), "", NEVER, "").to_pylist()
    [datetime.date(2026, 1, 13), datetime.date(2026, 2, 1), None]
    """
    return read_days_in_parts([values], where, latest, advice, past_only)


def read_days_in_parts(
    parts: Iterable[pa.ChunkedArray], where: str, latest: dt.date, advice: str, past_only: bool = False
) -> pa.Array:
    """As `read_days` of the parts joined. Only their distinct days are held as text."""
    encoded = pa.chunked_array([_without_time(part).dictionary_encode() for part in parts]).combine_chunks()
    distinct = [text if category(text) else None for text in encoded.dictionary.to_pylist()]
    readings = {tuple(_date(text, style) if text else None for text in distinct) for style in DATE_STYLES}
    fitting = [dates for dates in readings if _count_after(dates, latest) == 0 and NEVER not in dates]
    if not fitting and not past_only:
        fitting = [dates for dates in readings if NEVER not in dates]
    if len(fitting) == 1:
        return pa.array(fitting[0], pa.date32()).take(encoded.indices)
    if fitting:
        odd = [len(set(dates)) > 1 for dates in zip(*fitting, strict=True)]
        problem = "is ambiguous"
    else:
        best = min(readings, key=lambda dates: (dates.count(NEVER), _count_after(dates, latest)))
        odd = [date == NEVER or (past_only and (date or latest) > latest) for date in best]
        problem = "is not a past date" if past_only else "is not a date"
    raise InputError(f"{where}: {str(distinct[int(np.argmax(odd))])[:60]!r} {problem}. {advice}")


def read_moments(values: pa.ChunkedArray, where: str) -> np.ndarray:
    """Numbers that sort as the times do. An empty one is the earliest, and one with no zone is in UTC.

    >>> read_moments(pa.chunked_array([["1970-01-01T02:00:00+01:00", "1970-01-01 00:01", ""]]), "").tolist()
    [3600.0, 60.0, -inf]
    """
    moments, words = as_numbers(as_texts(values))
    encoded = as_strings(values).take(words).dictionary_encode()
    seconds = []
    for text in encoded.dictionary.to_pylist():
        try:
            moment = dt.datetime.fromisoformat(text.removesuffix(" UTC"))
        except ValueError:
            raise InputError(f"{where}: {text[:60]!r} is not a time. Write it as 2026-01-31 08:30:00.") from None
        seconds.append(moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp())
    moments = np.where(np.isnan(moments), -np.inf, moments)
    moments[words] = np.array(seconds)[encoded.indices.to_numpy()]
    return moments


def _without_time(values: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_timestamp(values.type):
        values = pc.local_timestamp(values).cast(pa.date32(), safe=False)
    texts = pc.replace_substring_regex(as_strings(values), TIME_OF_DAY, "")
    if pc.any(is_epoch := pc.match_substring_regex(texts, EPOCH)).as_py():
        seconds = pc.if_else(is_epoch, pc.utf8_slice_codeunits(texts, 0, 10), None).cast(pa.int64())
        texts = pc.coalesce(_day_since_1970(seconds), texts)
    return texts


def _day_since_1970(seconds: pa.Array) -> pa.Array:
    return seconds.cast(pa.timestamp("s")).cast(pa.date32(), safe=False).cast(pa.large_string())


def _date(text: str, style: str) -> dt.date:
    """31/01/2026 must fit `style` although it is clear alone: that is how it settles 01/02/2026."""
    alone = None if re.match(r"\d\d?/", text) else read_date(text)
    return alone or read_as(text, style) or NEVER


def _count_after(dates: tuple[dt.date | None, ...], latest: dt.date) -> int:
    return sum(date > latest for date in dates if date)
