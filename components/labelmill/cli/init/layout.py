"""Groups files into tables: the same path on many days is one table, and so are shards and partitions."""

import contextlib
import datetime as dt
import fnmatch
import glob
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from labelmill.tables import read_batches
from labelmill.tables.shards import NUMBERED, SHARD, is_hidden, partition_of
from labelmill_serving import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls"}
DATE = re.compile(r"(?<!\d)(?:19|20)\d\d([-_/]?)[01]\d\1[0-3]\d(?!\d)")
DATE_FOLDERS = re.compile(r"(?i)\b(year=)(\d{4})(/month=)(\d\d)(/day=)(\d\d)(?!\d)")
SHARD_SUFFIXES = SUFFIXES | {"", ".part", ".parq", ".c000"}
TABLE_KEYS = {"table", "split"}  # partitions by these hold different tables
MAX_FILES = 100_000


@dataclass
class Series:
    pattern: str  # relative to the config, with {date} where the day goes
    days: set[dt.date] = field(default_factory=set)


class _File(NamedTuple):
    path: Path
    root: Path  # the file or folder that the user named


class _DateInPath(NamedTuple):
    day: dt.date
    format: str


def find_series(paths: list[Path], base: Path) -> list[Series]:
    files = _files(paths)
    files_below = Counter(folder for file in files for folder in file.path.parents)
    by_folder: dict[Path, list[_File]] = {}
    for file in files:
        by_folder.setdefault(file.path.parent, []).append(file)
    found: dict[str, Series] = {}
    for folder, own in by_folder.items():
        root = own[0].root
        steps = _folder_steps(folder, root, base)
        is_partition = steps[-1].endswith("=*")
        for name in _table_names(own, is_partition, has_subfolders=files_below[folder] > len(own)):
            pattern, day = _with_date(_join(steps, name))
            series = found.setdefault(pattern, Series(pattern))
            if day:
                series.days.add(day)
    return list(found.values())


def _folder_steps(folder: Path, root: Path, base: Path) -> list[str]:
    """The steps of a glob from `base` to `folder`. Below `root`, a partition that is not the day takes any value."""
    relative = os.path.relpath(folder, base)
    steps = glob.escape(relative).split("/")
    below_root = len(folder.parts) - len(root.parts)
    date_keys = {"year", "month", "day"} if DATE_FOLDERS.search(relative) else set()
    for position in range(max(len(steps) - below_root, 0), len(steps)):
        key = steps[position].partition("=")[0]
        is_day = key.lower() in date_keys or _with_date(steps[position])[1]
        if partition_of(steps[position]) and not is_day and key.lower() not in TABLE_KEYS:
            steps[position] = f"{key}=*"
    return steps


def _join(steps: list[str], name: str) -> str:
    """An empty name is the whole folder, which takes its partitions along."""
    path = os.path.normpath("/".join([*steps, name]))
    # Partitions at the top have no folder of their own, and the config's folder holds other tables too.
    return re.sub(r"(?<!\.\.)(/[^/]+=\*)+$", "", path)


def _table_names(files: list[_File], is_partition: bool, has_subfolders: bool) -> list[str]:
    """A glob for each table among one folder's files, or "" if the folder is one table."""
    names = [file.path.name for file in files]
    named = {file.path.name for file in files if file.path == file.root}
    if is_partition and len({re.sub(r"\d", "", name) for name in names}) == 1:
        return [""]
    groups = _shard_groups(files)
    tables = []
    single = set(names)
    for stem, shards in groups.items():
        if len(shards) == 1 and shards[0] in named:
            continue
        alone = len(shards) == len(names) and not (has_subfolders or named)
        unnamed = stem in ("", "data_") or is_partition
        tables.append("" if alone and unnamed else _shard_glob(stem, shards, names))
        single -= set(shards)
    return tables + [glob.escape(name) for name in names if name in single]


def _shard_groups(files: list[_File]) -> dict[str, list[str]]:
    """The shards' names, by what comes before their number."""
    groups: dict[str, list[str]] = {}
    numbered: dict[str, dict[int, Path]] = {}
    for file in files:
        if shard := SHARD.fullmatch(file.path.name):
            groups.setdefault(shard["stem"], []).append(file.path.name)
        elif shard := NUMBERED.fullmatch(file.path.name):
            numbered.setdefault(shard["stem"], {})[int(shard["number"])] = file.path
    for stem, paths in numbered.items():
        if {0, 1} <= paths.keys() and _same_columns(paths[0], paths[1]):  # rule_0.csv and rule_1.csv may not be shards
            groups.setdefault(stem, []).extend(path.name for path in paths.values())
    return groups


def _same_columns(first: Path, second: Path) -> bool:
    try:
        return next(read_batches(str(first))).column_names == next(read_batches(str(second))).column_names
    except InputError:
        return False


def _shard_glob(stem: str, shards: list[str], names: list[str]) -> str:
    """A glob that matches the shards, and if it can no other of the folder's `names`."""
    ending = re.search(r"(\.[A-Za-z]+)*$", shards[0])
    suffix = ending[0] if ending and all(name.endswith(ending[0]) for name in shards) else ""
    pattern = f"{glob.escape(stem)}*{suffix}"
    if stem and len(fnmatch.filter(names, pattern)) == len(shards):
        return pattern
    start = "part[-._]" if shards[0].startswith("part", len(stem)) else "[0-9]"
    if not stem and fnmatch.filter(shards, f"{start}*") != shards:
        start = "*[0-9]"
    return f"{glob.escape(stem)}{start}*{suffix}"


def _files(paths: list[Path]) -> list[_File]:
    """The files among `paths`, and the table files in the folders among them."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}. Check its path.")
        if path.is_file():
            files.append(_File(path, root=path))
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
            for name in sorted(names):
                suffix = Path(name.lower().removesuffix(".gz")).suffix
                if suffix in (SHARD_SUFFIXES if SHARD.fullmatch(name) else SUFFIXES) and not is_hidden(name):
                    files.append(_File(Path(folder, name), root=path))
            if len(files) > MAX_FILES:
                raise InputError(f"{path} holds over {MAX_FILES} tables. Name the folder that has the data.")
    return files


def _with_date(path: str) -> tuple[str, dt.date | None]:
    """The path with a placeholder wherever its last date appears, and that date.

    >>> _with_date("logs/dt=2026-01-31/votes_20260131.csv")
    ('logs/dt={date}/votes_{date:%Y%m%d}.csv', datetime.date(2026, 1, 31))
    """
    if folders := DATE_FOLDERS.search(path):
        with contextlib.suppress(ValueError):
            day = dt.date(int(folders[2]), int(folders[4]), int(folders[6]))
            return DATE_FOLDERS.sub(r"\1{date:%Y}\3{date:%m}\5{date:%d}", path), day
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
