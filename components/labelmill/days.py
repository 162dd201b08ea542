"""Dates as users give them."""

import datetime as dt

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
