"""Keeps a local folder in step with a published repository."""

import hashlib
import logging
import shutil
import time
from pathlib import Path

from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.repository.published import INDEX_FILE, Index, PublishedFile, Storage, describe
from labelmill_serving.repository.repository import HISTORY_FILE

log = logging.getLogger(__name__)
DAMAGE_RETRY_SECONDS = 60  # a damaged file may be large, and a publication that mends it ends the wait


class Downloads:
    """A repository in `path`. A version appears there whole, and before the history that names it.

    One thread calls `update`. Others may read the attributes, which are replaced whole.

    Attributes:
        files: What each version in `path` is made of.
        tag: That of the index whose history is in `path`.
        problem: Why `path` may lack the deployed version, if it may.
    """

    def __init__(self, storage: Storage, path: Path) -> None:
        self.url = storage.url
        self.path = path
        self.files: dict[str, list[PublishedFile]] = {}
        self.tag: str | None = None
        self.problem: str | None = None
        self._storage = storage
        self._index: Index | None = None
        self._failures: dict[str, str] = {}  # by version
        self._retry_at: dict[str, float] = {}

    def update(self) -> None:
        try:
            self._update()
        except Exception as error:  # each filesystem has errors of its own
            self.problem = f"out of touch with {self.url}: {describe(error)}"

    def _update(self) -> None:
        tag = self._storage.index_tag()
        if tag is None:
            raise InputError(f"it has no {INDEX_FILE}. Check the URL, or run `labelmill publish`.")
        if tag != self.tag or self._index is None:
            self._index = self._storage.read_index()
            self._retry_at = {}
        index = self._index
        for version, files in index.versions.items():
            if self.files.get(version) != files and time.monotonic() >= self._retry_at.get(version, 0):
                self._try_download(version, files, is_deployed=version == index.history.deployed)
        self.problem = self._why_behind(index)
        if tag != self.tag:
            index.history.write(self.path / HISTORY_FILE)
            for version in self.files.keys() - index.versions.keys():
                self._remove(version)
            self.tag = tag

    def _why_behind(self, index: Index) -> str | None:
        deployed = index.history.deployed
        if deployed and deployed not in index.versions:
            return f"version {deployed} is deployed, and is not in {self.url}. Run `labelmill publish` to see why."
        return self._failures[deployed] if deployed and deployed not in self.files else None

    def _try_download(self, version: str, files: list[PublishedFile], is_deployed: bool) -> None:
        """One version's failure must not hide a rollback to another."""
        try:
            self._download(version, files)
            self._failures.pop(version, None)
        except Exception as error:
            failure = f"version {version} cannot be downloaded: {describe(error)}"
            if failure != self._failures.get(version) and not is_deployed:
                log.warning("%s", failure)
            self._failures[version] = failure
            self._remove(version)  # if it was published anew, the old files are not what the history means
            if isinstance(error, DamagedError):
                self._retry_at[version] = time.monotonic() + DAMAGE_RETRY_SECONDS

    def _download(self, version: str, files: list[PublishedFile]) -> None:
        draft = self.path / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        for file in files:
            if holder := next((other for other, held in self.files.items() if file in held), None):
                (draft / file.name).hardlink_to(self.path / holder / file.name)  # versions share a text encoder
            else:
                (draft / file.name).write_bytes(self._read(file))
        self._remove(version)
        draft.rename(self.path / version)
        self.files = self.files | {version: files}

    def _read(self, file: PublishedFile) -> bytes:
        where = f"{self.url}/{file.key}"
        try:
            content = self._storage.read(file.key)
        except FileNotFoundError:
            raise DamagedError(f"{where} is missing. Run `labelmill publish` to restore it.") from None
        if hashlib.sha256(content).hexdigest() != file.sha256:
            raise DamagedError(f"{where} has changed since it was published. Run `labelmill publish` to restore it.")
        return content

    def _remove(self, version: str) -> None:
        if version in self.files:
            self.files = {other: files for other, files in self.files.items() if other != version}
            shutil.rmtree((self.path / version).rename(self.path / ".removed"))
