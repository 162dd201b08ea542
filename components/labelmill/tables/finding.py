"""Finds the files that a path, a URL or a glob names."""

import contextlib
import fnmatch
import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import fsspec

from labelmill.tables import urls
from labelmill.tables.files import Located, base_name, reading
from labelmill.tables.shards import is_hidden, is_shard, partition_of

SPARK_SCRATCH = "_temporary"


class _StillWritingError(Exception):
    """Spark has not finished a folder."""


class _Entry(NamedTuple):
    steps: tuple[str, ...]  # the names that lead to it from where the search starts
    is_folder: bool
    partitions: dict[str, str | None]


def locate(pattern: str, folder: Path) -> list[str]:
    """The files that a path, URL or glob names, sorted. A folder stands for the files in it, at any depth.

    Names that start with `_` or `.` are left out, unless the pattern spells that start. There are no files while
    Spark is still writing them. Pass the results on as they are: each knows its `key=value` folders that the pattern
    does not spell out, which are read as columns, and each prints without the secrets of its URL.

    Args:
        pattern: A path, an fsspec URL or chain of URLs, or a glob of either.
        folder: The folder that a relative path starts from.

    Example:
        >>> locate("votes/*.csv", Path("/projects/churn"))  # doctest: +SKIP
        ['/projects/churn/votes/2026-01-30.csv', '/projects/churn/votes/2026-01-31.csv']
    """
    try:
        with urls.reaching(pattern) if "://" in pattern else reading(pattern):
            try:
                search = _Search(pattern, folder)
                found = {search.address(file): file.partitions for file in search.files()}
            except _StillWritingError:
                return []
    except urls.NotFoundError:
        return []
    several = len(found) > 1
    return [Located(name, found[name], may_be_empty=several and is_shard(base_name(name))) for name in sorted(found)]


class _Search:
    """Walks down from the last folder that the pattern spells out. fsspec's own glob takes an outage for no files."""

    def __init__(self, pattern: str, folder: Path) -> None:
        self._before = self._after = ""  # the links of a chain, around the one that has the path
        self._on_web = False
        if "://" not in pattern:
            path = Path(pattern).expanduser()
            start, self._wanted = (str(path), []) if (folder / path).exists() else _split(str(path))
            self._start = str(folder / start)
            self._system = fsspec.filesystem("file")
            self._path = str(Path(self._start).absolute())
            return
        links = pattern.split("::")
        position = next(position for position, link in enumerate(links) if "://" in link)
        link = links[position]
        self._before = "".join(f"{outer}::" for outer in links[:position])
        self._after = "".join(f"::{inner}" for inner in links[position + 1 :])
        self._on_web = link.startswith(urls.WEB)
        self._start, self._wanted = (link, []) if self._on_web and "?" in link else _split(link)
        self._system, self._path = urls.filesystem(self._start + self._after)

    def address(self, entry: _Entry) -> str:
        return self._before + _join(self._start, entry.steps) + self._after

    def files(self) -> Iterator[_Entry]:
        if "://" not in self._start and not Path(self._path).exists():
            return
        start = _Entry((), bool(self._wanted) or self._is_folder(), {})
        if not start.is_folder and not self._on_web:
            with contextlib.suppress(PermissionError):  # one may be allowed to read a file and nothing beside it
                if self._system.exists(_join(self._path.rpartition("/")[0], (SPARK_SCRATCH,))):
                    raise _StillWritingError
        yield from self._walk(start, self._wanted)

    def _is_folder(self) -> bool:
        info = self._system.info(self._path)
        if self._on_web:
            return info.get("mimetype") == "text/html" and info.get("url", self._path).endswith("/")
        return self._system.isdir(self._path)

    def _walk(self, entry: _Entry, wanted: list[str]) -> Iterator[_Entry]:
        """The files at or below an entry, whose next steps must match `wanted`."""
        if not entry.is_folder:
            if set(wanted) <= {"**"}:
                yield entry
            return
        step, *rest = wanted or ["*"]
        if step == "**":
            yield from self._walk(entry, rest)
            rest = wanted
        for listed, is_folder in self._list(entry):
            name = unquote(listed) if self._on_web else listed
            if not fnmatch.fnmatchcase(name, unquote(step) if self._on_web else step):
                continue
            if is_hidden(name) and not step.startswith(name[0]):
                continue
            is_column = is_folder and step != glob.escape(name)
            partitions = entry.partitions | (partition_of(name) if is_column else {})
            yield from self._walk(_Entry((*entry.steps, listed), is_folder, partitions), rest)

    def _list(self, folder: _Entry) -> Iterator[tuple[str, bool]]:
        """The name of each file and folder in a folder, and whether it is a folder."""
        path = _join(self._path, folder.steps)
        for info in self._system.ls(path.rstrip("/") + "/" if self._on_web else path, detail=True):
            full_name = info["name"].rstrip("/")
            name = full_name.rpartition("/")[2]
            if name == SPARK_SCRATCH:
                raise _StillWritingError
            if full_name == path.rstrip("/"):  # an object store's marker of the folder itself
                continue
            if self._on_web and (full_name != _join(path, (name,)) or re.search("[?#]", name)):  # another link
                continue
            if info["type"] in ("file", "directory"):
                yield name, info["type"] == "directory"
            elif self._system.isdir(full_name):  # a symbolic link
                yield name, True
            elif self._system.isfile(full_name):
                yield name, False


def _split(pattern: str) -> tuple[str, list[str]]:
    """What a pattern spells out before its first wildcard, and its steps from there.

    >>> _split("s3://bucket/votes/dt=*/part-*"), _split("zip://*.csv")
    (('s3://bucket/votes/', ['dt=*', 'part-*']), ('zip://', ['*.csv']))
    """
    login = urls.LOGIN.search(pattern)
    wildcard = re.compile(r"[*?[]").search(pattern, login.end() if login else 0)
    if not wildcard:
        return pattern, []
    end = pattern.rfind("/", 0, wildcard.start()) + 1
    return pattern[:end], [step for step in pattern[end:].split("/") if step]


def _join(start: str, steps: tuple[str, ...]) -> str:
    if start == "." and steps:
        return "/".join(steps)
    separator = "/" if steps and start and not start.endswith("/") else ""
    return start + separator + "/".join(steps)
