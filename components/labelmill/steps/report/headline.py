"""A report's headline. It names the deployed version, so it is kept up to date after the page is written."""

import datetime as dt
import functools
import re

from labelmill.config import Config
from labelmill.store.reported import PAGE, REPORT
from labelmill.store.slots import stored_days
from labelmill_serving.repository.history import AWAITING_APPROVAL, History

HEADING = re.compile(rb"(?P<open><h1[^>]*>)(?P<text>.*?)</h1>", re.DOTALL)


def headline(history: History, date: dt.date) -> str:
    """What the day's last decision did and, if that no longer holds, what is deployed now."""
    events = [event for event in history.events if event.date == date]
    if not events:
        return f"Version {history.deployed} is deployed" if history.deployed else "Nothing is deployed yet"
    action = events[-1].action.capitalize()
    if events[-1].reason_code == AWAITING_APPROVAL:
        now = f"version {history.deployed} is deployed" if history.deployed else "nothing is deployed yet"
        if events[-1].version in history.ever_deployed():
            return f"Version {events[-1].version} was approved; {now}"
        waits = "awaits approval" if events[-1].version == history.awaiting else "was not approved"
        return f"Version {events[-1].version} {waits}; {now}"
    then = events[-1].deployed_version
    promoted = events[-1].action == "promoted"
    if then == history.deployed:
        if then is None:
            return f"{action}: nothing is deployed yet"
        return f"{action}: version {then} {'is' if promoted else 'stays'} deployed"
    if then is None:
        return f"{action}: nothing was deployed then; version {history.deployed} is now"
    return f"{action}: version {then} {'was' if promoted else 'stayed'} deployed; version {history.deployed} is now"


def refresh_headlines(config: Config) -> None:
    history = config.repository.history()
    for date in stored_days(config):
        found = REPORT.find(config, date)
        if found and (found.folder / PAGE).is_file():
            text = headline(history, date).encode()
            heading = HEADING.search((found.folder / PAGE).read_bytes())
            if heading and heading["text"].split() != text.split():
                REPORT.amend(config, date, PAGE, functools.partial(_with_headline, text))


def _with_headline(text: bytes, page: bytes) -> bytes:
    return HEADING.sub(lambda heading: heading["open"] + text + b"</h1>", page, count=1)
