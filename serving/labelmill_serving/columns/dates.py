"""Dates as people spell them."""

import datetime as dt
import re

_STYLES = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
)
_SHAPE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\w{1,9}[ ./-]\w{1,9},?[ ./-]\d{4})(?:[ T]00:00(?::00(?:\.0+)?)?Z?)?")


def read_date(text: str) -> dt.date | None:
    """The date, if the text is one and can mean no other. 01/02/2026 could mean two.

    >>> {str(read_date(text)) for text in ("2026/1/2", "02.01.2026", "Jan 2, 2026", "2026-01-02 00:00:00")}
    {'2026-01-02'}
    """
    found = readings(text)
    return found.pop() if len(found) == 1 else None


def readings(text: str) -> set[dt.date]:
    """Every date that the text could mean.

    >>> [len(readings(text)) for text in ("31/01/2026", "1/2/2026", "soon")]
    [1, 2, 0]
    """
    shape = _SHAPE.fullmatch(text)
    return {date for style in _STYLES if (date := read_as(shape[1], style))} if shape else set()


def read_as(text: str, style: str) -> dt.date | None:
    try:
        return dt.datetime.strptime(text, style).date()
    except ValueError:
        return None
