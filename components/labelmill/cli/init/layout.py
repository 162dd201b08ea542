"""Groups files into tables: the same path on many days is one table, and so is a folder of parts."""

import datetime as dt
import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from labelmill_serving import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls"}
DATE = re.compile(r"(?<!\d)(?:19|20)\d\d([-_/]?)[01]\d\1[0-3]\d(?!\d)")
PART = re.compile(r"^part[-._]|^\d+(_\d+)?\.|^data[-_]\d+\.")
MAX_FILES = 100_000


@dataclass
class Series:
    pattern: str  # relative to the config, with {date} where the day goes
    days: set[dt.date] = field(default_factory=set)


class _File(NamedTuple):
    path: Path
    named: bool  # by the user, and not found in a folder


class _DateInPath(NamedTuple):
    day: dt.date
    format: str


def find_series(paths: list[Path], base: Path) -> list[Series]:
    found: dict[str, Series] = {}
    for file in _files(paths):
        is_part = not file.named and PART.match(file.path.name)
        table_path = file.path.parent if is_part else file.path
        relative = os.path.relpath(table_path, base)
        pattern, day = _with_date(glob.escape(relative))
        series = found.setdefault(pattern, Series(pattern))
        if day:
            series.days.add(day)
    return list(found.values())


def _files(paths: list[Path]) -> list[_File]:
    """The files among `paths`, and the table files in the folders among them."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}. Check its path.")
        if path.is_file():
            files.append(_File(path, named=True))
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = sorted(name for name in subfolders if not _is_hidden(name))
            for name in sorted(names):
                suffix = Path(name.lower().removesuffix(".gz")).suffix
                if suffix in SUFFIXES and not _is_hidden(name):
                    files.append(_File(Path(folder, name), named=False))
            if len(files) > MAX_FILES:
                raise InputError(f"{path} holds over {MAX_FILES} tables. Name the folder that has the data.")
    return files


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_"))


def _with_date(path: str) -> tuple[str, dt.date | None]:
    """The path with a placeholder wherever its last date appears, and that date.

    >>> _with_date("logs/dt=2026-01-31/votes_20260131.csv")
    ('logs/dt={date}/votes_{date:%Y%m%d}.csv', datetime.date(2026, 1, 31))
    """
    dates = {}
    for match in DATE.finditer(path):
        text = match[0]
        separator = match[1]
        date_format = separator.join(["%Y", "%m", "%d"])
        try:
            day = dt.datetime.strptime(text, date_format).date()
        except ValueError:
            continue
        dates[text] = _DateInPath(day, date_format)
    if not dates:
        return path, None
    last = list(dates.values())[-1]
    for text, date in dates.items():
        if date.day == last.day:
            placeholder = "{date}" if "-" in date.format else f"{{date:{date.format}}}"
            path = path.replace(text, placeholder)
    return path, last.day
