"""Where a server's models come from: a folder, or a repository that is published to object storage."""

import logging
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labelmill_serving.errors import InputError
from labelmill_serving.repository.downloads import Downloads
from labelmill_serving.repository.published import PublishedFile, Storage
from labelmill_serving.server.deployment import Deployment, Model

log = logging.getLogger(__name__)
POLL_SECONDS = 2
FIRST_DOWNLOAD_SECONDS = 10  # after this the server listens, and is alive but not yet ready
STOP_SECONDS = 1


@contextmanager
def open_deployment(repository: str | Path) -> Iterator[Deployment]:
    if "://" in str(repository):
        with _follow(Storage(str(repository))) as deployment:
            yield deployment
    elif Path(repository).is_file():
        raise InputError(f"the model repository must be a folder, got {repository}. Name <store>/models/<name>.")
    else:
        yield Deployment(Path(repository))


@contextmanager
def _follow(storage: Storage) -> Iterator[Deployment]:
    """Downloads have a thread of their own, so storage that hangs holds up neither the start nor the stop."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix="labelmill-", ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(
            f"serving {storage.url} needs a folder to download to ({error}). Mount one at /tmp, or set TMPDIR."
        ) from None
    downloads = Downloads(storage, Path(scratch.name))
    updated = threading.Event()
    stop = threading.Event()

    def poll() -> None:
        while not stop.is_set():
            downloads.update()
            updated.set()
            stop.wait(POLL_SECONDS)

    thread = threading.Thread(target=poll, daemon=True)
    with scratch:
        thread.start()
        try:
            updated.wait(FIRST_DOWNLOAD_SECONDS)
            yield PublishedDeployment(downloads)
        finally:
            stop.set()
            thread.join(STOP_SECONDS)


class PublishedDeployment(Deployment):
    """Serves the downloads as it would any folder. What goes wrong in downloading becomes its `problem`."""

    def __init__(self, downloads: Downloads) -> None:
        super().__init__(downloads.path)
        self._downloads = downloads
        self._seen: object = None
        self._download_problem: str | None = None
        self._files: dict[str, list[PublishedFile]] = {}  # of each version, when it was last seen

    def refresh(self) -> None:
        problem = self._downloads.problem
        if self._download_problem and not problem:
            self.problem = None
            log.info("Up to date with %s.", self._downloads.url)
        self._download_problem = problem
        state = (self._downloads.tag, self._downloads.files, problem)
        if state != self._seen:
            self._seen = state
            self._history_bytes = object()  # even the same history may now have another outcome
            super().refresh()
        elif not problem:
            super().refresh()
        if problem:
            self._record_problem(problem)

    def _switch(self) -> None:
        """A number can come to mean other files, once a store is restored from a backup and published by force."""
        deployed = self.repository.history().deployed
        for version, files in self._downloads.files.items():
            if self._files.get(version, files) != files:
                with self._loading:
                    self._cached = {other: model for other, model in self._cached.items() if other != version}
                if self.current and self.current.version == version == deployed:
                    self.current = self._cache(Model.load(self.repository, version))
                    log.info("Serving version %s of %s, which was published anew.", version, self.current.name)
            self._files[version] = files
        super()._switch()

    def _record_problem(self, problem: str) -> None:
        super()._record_problem(self._download_problem or problem)
