"""Groups files into tables: the same path on many days is one table, and so is a folder of parts."""

import datetime as dt
import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from labelmill_serving import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls"}
DATE = re.compile(r"(?<!\d)(?:19|20)\d\d([-_/]?)[01]\d\1[0-3]\d(?!\d)")
PART = re.compile(r"^part[-._]|^\d+(_\d+)?\.|^data[-_]\d+\.")
MAX_FILES = 100_000


@dataclass
class Series:
    pattern: str  # relative to the config, with {date} where the day goes
    days: set[dt.date] = field(default_factory=set)


def find_series(paths: list[Path], base: Path) -> list[Series]:
    found: dict[str, Series] = {}
    for file, named in _files(paths):
        whole = file.parent if not named and PART.match(file.name) else file
        pattern, day = _with_date(glob.escape(os.path.relpath(whole, base)))
        found.setdefault(pattern, Series(pattern)).days.update([day] if day else [])
    return list(found.values())


def _files(paths: list[Path]) -> list[tuple[Path, bool]]:
    """Each table file, and whether the user named it."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}. Check its path.")
        files += [(path, True)] * path.is_file()
        for folder, inner, names in os.walk(path):
            inner[:] = sorted(name for name in inner if name[0] not in "._")
            tables = (name for name in sorted(names) if Path(name.lower().removesuffix(".gz")).suffix in SUFFIXES)
            files += [(Path(folder, name), False) for name in tables if name[0] not in "._"]
            if len(files) > MAX_FILES:
                raise InputError(f"{path} holds over {MAX_FILES} tables. Name the folder that has the data.")
    return files


def _with_date(path: str) -> tuple[str, dt.date | None]:
    """
    >>> _with_date("logs/dt=2026-01-31/votes_20260131.csv")
    ('logs/dt={date}/votes_{date:%Y%m%d}.csv', datetime.date(2026, 1, 31))
    """
    days = {}
    for match in DATE.finditer(path):
        style = match[1].join(["%Y", "%m", "%d"])
        try:
            days[match[0]] = dt.datetime.strptime(match[0], style).date(), style
        except ValueError:
            continue
    last = [day for day, _ in days.values()][-1] if days else None
    for text, (day, style) in days.items():
        if day == last:
            path = path.replace(text, "{date}" if "-" in style else f"{{date:{style}}}")
    return path, last
