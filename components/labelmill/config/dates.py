"""Dates as users give them."""

import datetime as dt
import re

from labelmill_serving import InputError


def parse_date(date: dt.date | str) -> dt.date:
    """A day that has begun, in UTC or in local time."""
    if isinstance(date, dt.datetime):
        date = date.date()
    if isinstance(date, str):
        try:
            date = dt.date.fromisoformat(date.strip())
        except ValueError:
            raise InputError(f"{date!r} is not a date. Write it as YYYY-MM-DD.") from None
    today = max(dt.date.today(), dt.datetime.now(dt.UTC).date())
    if date > today:
        raise InputError(f"{date} is in the future (today is {today}). Name a day that has begun.")
    return date


def fill_date(pattern: str, date: dt.date) -> str:
    """
    >>> fill_date("{date}/votes_{date:%Y%m%d}.csv", dt.date(2026, 1, 31))
    '2026-01-31/votes_20260131.csv'
    """
    return re.sub(r"\{date(?::([^}]+))?\}", lambda match: date.strftime(match[1] or "%Y-%m-%d"), pattern)
