"""Which classes to read a file under, when it was first read under another list than the config's.

A file that has not changed keeps that list: its positions were written for it, and it may name a class that has gone.
"""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from labelmill.config import Config
from labelmill.config.classes import UNNAMED, listed
from labelmill.store.calendar import stored_day
from labelmill.store.classes import ClassMap
from labelmill.store.day import INGEST, Ingested
from labelmill.store.ledger import AREA, ARRIVALS, Arrival
from labelmill.store.slots import day_folder, stored_days


class FirstReading(NamedTuple):
    config: Config  # with the classes that the file was read under
    by_position: bool  # if so, the file must not be read under today's classes


def of_day(config: Config, date: dt.date, content: str) -> FirstReading | None:
    """None if a day's votes are to be read under today's classes."""
    ingested = INGEST.find(config, date)
    if ingested is None or ingested.result.content != content or _is_blocked(config, date):
        return None
    return _as_first_read(config, ingested.result)


@dataclass
class GoldReadings:
    config: Config
    today: dt.date

    def of(self, date: dt.date, content: str) -> FirstReading | None:
        """None if a date's gold file is to be read under today's classes."""
        if date == self.today and _is_blocked(self.config, date):
            return None
        same_file = [entry for entry in self._entries.values() if entry.content == content]
        own = self._entries.get(date)
        if own and own.content is None and not own.classes:  # from a release that kept no digest
            same_file.append(own)
        return _as_first_read(self.config, same_file[-1]) if same_file else None

    @cached_property
    def _entries(self) -> dict[dt.date, Arrival]:
        found = {date: ARRIVALS.find(self.config, date) for date in stored_days(self.config, AREA)}
        return {date: entry.result for date, entry in found.items() if entry and not entry.result.error}


def with_classes(config: Config, classes: list[str]) -> Config:
    if classes == config.data.classes:
        return config
    return config.model_copy(update={"data": config.data.with_classes(classes)})


def note(config: Config, date: dt.date, what: str, classes: list[str]) -> str:
    return (
        f"{what} give classes by position, and have not changed since they were read as {listed(classes or UNNAMED)}. "
        f"They keep those meanings. If that order was a mistake, delete {day_folder(config, date)} and "
        f"{day_folder(config, date, AREA)}, and run that day again."
    )


def _as_first_read(config: Config, first: Ingested | Arrival) -> FirstReading | None:
    if first.classes == config.data.classes:
        return None
    if first.by_position and ClassMap.of(config).keeps_positions(first.classes):
        return None
    return FirstReading(with_classes(config, first.classes), first.by_position)


def _is_blocked(config: Config, date: dt.date) -> bool:
    """A new order of the classes may be what mends such a day."""
    stored = stored_day(config, date)
    return stored is not None and stored.standing != "passed"
