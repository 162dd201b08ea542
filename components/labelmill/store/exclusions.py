"""The days that an operator has taken out of every window."""

import datetime as dt
from pathlib import Path

from filelock import FileLock

from labelmill.config import Config
from labelmill.store.slots import DAYS
from labelmill_serving import InputError
from labelmill_serving.repository.files import Document


class Exclusions(Document):
    days: list[dt.date] = []


def excluded_days(config: Config) -> set[dt.date]:
    path = _path(config)
    return set(Exclusions.read(path).days) if path.exists() else set()


def set_excluded(config: Config, date: dt.date, excluded: bool) -> None:
    with FileLock(_path(config).with_suffix(".lock")):
        days = excluded_days(config) - {date}
        if excluded:
            days.add(date)
        Exclusions(days=sorted(days)).write(_path(config))


def refuse_excluded(config: Config, date: dt.date) -> None:
    if date in excluded_days(config):
        raise InputError(f"{date} is excluded. To bring it back, run `labelmill exclude --date {date} --undo`.")


def _path(config: Config) -> Path:
    return config.store_path / DAYS / config.name / "excluded.json"
