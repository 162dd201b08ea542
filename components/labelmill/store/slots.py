"""Each step's files for each day, published atomically under a fingerprint.

`days/<name>/<date>/<step>.json` is a step's record, and names the folder beside it that holds the step's files.
Writing the record is what publishes them.
"""

import datetime as dt
import functools
import logging
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from filelock import FileLock
from pydantic import BaseModel

from labelmill.config import Config
from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.repository.files import Document, publish_folder, sha256, write_atomically

log = logging.getLogger(__name__)
R = TypeVar("R", bound=BaseModel)
LARGE_FILE = 1 << 20
DAYS = "days"
_trusted: ContextVar[frozenset[str]] = ContextVar("trusted", default=frozenset())


class Record(Document, Generic[R]):
    NEWEST: ClassVar[int] = 2

    fingerprint: str
    folder: str
    files: dict[str, str]  # name -> SHA-256
    result: R


@dataclass(frozen=True)
class Output(Generic[R]):
    """What a step published."""

    result: R
    fingerprint: str
    folder: Path


def day_folder(config: Config, date: dt.date, area: str = DAYS) -> Path:
    return config.store_path / area / config.name / date.isoformat()


def stored_days(config: Config, area: str = DAYS) -> list[dt.date]:
    folders = (config.store_path / area / config.name).glob("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]")
    return sorted(dt.date.fromisoformat(folder.name) for folder in folders)


@dataclass(frozen=True)
class Slot(Generic[R]):
    """Where one step keeps its output for each day."""

    name: str
    result_type: type[R]
    command: str  # that fills it
    area: str = DAYS  # the store's folder that it is in
    format: int = 1  # of the records that it writes

    def find(self, config: Config, date: dt.date) -> Output[R] | None:
        """The output as its record describes it. Its files are not checked."""
        record = self._record(config, date)
        if record is None:
            return None
        return Output(record.result, record.fingerprint, day_folder(config, date, self.area) / record.folder)

    def require(self, config: Config, date: dt.date, expected: str | None = None) -> Output[R]:
        """The output, which must be whole. Only a step that builds on it names the fingerprint that it expects."""
        output = self._whole(config, date)
        if output is None or expected not in (None, output.fingerprint):
            raise self.out_of_date(date)
        return output

    def out_of_date(self, date: dt.date) -> InputError:
        return InputError(
            f"the {self.name} step's output for {date} is missing, damaged or out of date. "
            f"Run `labelmill {self.command} --date {date}` first, or `labelmill run --date {date}`."
        )

    def damaged(self, config: Config, date: dt.date) -> bool:
        return self._record_path(config, date).exists() and self._whole(config, date) is None

    def cached(self, config: Config, date: dt.date, key: str) -> Output[R] | None:
        """The output, if it is whole and has the fingerprint `key`."""
        output = self._whole(config, date)
        return output if output and output.fingerprint == key else None

    def produce(
        self,
        config: Config,
        date: dt.date,
        key: str,
        work: Callable[[Path], R],
        *,
        reusable: Callable[[R], bool] = lambda result: True,
        quiet: bool = False,
    ) -> Output[R]:
        """The output with fingerprint `key`. If there is no `reusable` one, `work` fills a new folder with it."""
        day = day_folder(config, date, self.area)
        day.mkdir(parents=True, exist_ok=True)
        with self.lock(config, date):
            output = self.cached(config, date, key)
            if output and reusable(output.result):
                if not quiet:
                    log.info("%s: up to date", self.name)
                return output
            folder = day / f"{self.name}.{uuid.uuid4().hex[:8]}"
            draft = day / f"{self.name}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                result = work(draft)
                files = {file.name: sha256(file) for file in sorted(draft.iterdir())}
                publish_folder(draft, folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            record = self._record_type(
                format=self.format, fingerprint=key, folder=folder.name, files=files, result=result
            )
            record.write(self._record_path(config, date))
            _remove(old for old in day.glob(f"{self.name}.*") if old.is_dir() and old != folder)
            return Output(result, key, folder)

    def amend(self, config: Config, date: dt.date, name: str, change: Callable[[bytes], bytes]) -> None:
        """Rewrite one file of a whole output, where it lies. If this is cut short, the output counts as damaged."""
        with self.lock(config, date):
            output = self._whole(config, date)
            record = self._record(config, date)
            if output is None or record is None:
                return
            path = output.folder / name
            write_atomically(path, change(path.read_bytes()))
            record.files[name] = sha256(path)
            record.write(self._record_path(config, date))

    def lock(self, config: Config, date: dt.date) -> FileLock:
        return FileLock(day_folder(config, date, self.area) / f".{self.name}.lock")

    def discard(self, config: Config, date: dt.date) -> None:
        day = day_folder(config, date, self.area)
        for suffix in ("json", "checkpoint", "checkpoint.draft"):
            (day / f"{self.name}.{suffix}").unlink(missing_ok=True)
        _remove(day.glob(f"{self.name}.*"))

    def _record_path(self, config: Config, date: dt.date) -> Path:
        return day_folder(config, date, self.area) / f"{self.name}.json"

    @functools.cached_property  # pydantic keeps the class only while it is in use, and is slow to build it again
    def _record_type(self) -> type[Record[R]]:
        return Record[self.result_type]  # type: ignore[name-defined]

    def _record(self, config: Config, date: dt.date) -> Record[R] | None:
        try:
            return self._record_type.read(self._record_path(config, date))
        except (FileNotFoundError, NotADirectoryError, DamagedError):
            return None

    def _whole(self, config: Config, date: dt.date) -> Output[R] | None:
        record = self._record(config, date)
        if record is None:
            return None
        folder = day_folder(config, date, self.area) / record.folder
        is_trusted = self.name in _trusted.get()
        for name, expected in record.files.items():
            if not (folder / name).is_file() or not (is_trusted or _checksum(folder / name) == expected):
                return None
        return Output(record.result, record.fingerprint, folder)


@contextmanager
def trusting(*names: str) -> Iterator[None]:
    """Take the files of the slots with these names as whole without reading them, as another process checks them."""
    token = _trusted.set(frozenset(names))
    try:
        yield
    finally:
        _trusted.reset(token)


def _checksum(path: Path) -> str:
    """Every step checks the window's files, so a process reads an unchanged large one only once."""
    found = path.stat()
    return _remembered(path, found.st_size, found.st_ctime_ns) if found.st_size > LARGE_FILE else sha256(path)


@functools.lru_cache(1024)
def _remembered(path: Path, size: int, changed: int) -> str:
    return sha256(path)


def _remove(folders: Iterable[Path]) -> None:
    for folder in list(folders):
        shutil.rmtree(folder, ignore_errors=True)
