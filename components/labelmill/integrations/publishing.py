"""Publishes the model repository to object storage. The store stays the source of truth, so an outage only warns."""

import hashlib
import logging
from dataclasses import dataclass

from filelock import FileLock

from labelmill.config import Config
from labelmill.errors import UnreachableError
from labelmill_serving import InputError, Repository
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository import CATEGORIES_FILE, METADATA_FILE, MODEL_FILE, REFERENCE_FILE
from labelmill_serving.repository.files import sha256
from labelmill_serving.repository.history import History
from labelmill_serving.repository.published import Index, PublishedFile, Storage, describe

log = logging.getLogger(__name__)
# With a text encoder's files, these are all that leaves the store. The keys of the trained ids are not among them.
SERVED_FILES = (MODEL_FILE, METADATA_FILE, CATEGORIES_FILE, REFERENCE_FILE)


@dataclass(frozen=True, kw_only=True)
class Publication:
    versions: list[str]
    deployed: str | None
    uploaded: int  # files
    warnings: list[str]  # of the versions that are damaged in the store


def publish_or_warn(config: Config) -> list[str]:
    """Publish, if the config asks for that. Returns the warnings, which it has logged."""
    if not config.publish.url:
        return []
    try:
        publication = publish(config)
    except (InputError, OSError) as error:
        warnings = [
            f"Publishing failed, so servers keep what they have until the next run or `labelmill publish`: {error}"
        ]
    else:
        warnings = publication.warnings if publication else []
        if publication:
            log.info("publish: %s is up to date", config.publish.url)
    for warning in warnings:
        log.warning("%s", warning)
    return warnings


def publish(config: Config, check_all: bool = False, force: bool = False) -> Publication | None:
    """Make `publish.url` hold the history and every version that a server may be asked for. None if there is none.

    Args:
        config: The project.
        check_all: Read back every file that is there. Otherwise only the deployed version's are, and the rest are
            checked by their sizes.
        force: Replace what is there even if it is not this store's.
    """
    if not config.publish.url:
        raise InputError("the config has no publish.url. Add one, such as `publish: {url: s3://bucket/churn}`.")
    storage = Storage(config.publish.url)
    repository = Repository(config.repository.path)  # with no cache of vectors, as a server has it
    if not repository.history().servable():
        return None
    # The history is read under this lock, so the last of two publishers publishes the newest.
    with FileLock(repository.path / ".publish.lock"):
        try:
            return _Publisher(repository, storage, check_all).publish(force)
        except InputError:
            raise
        except (PermissionError, FileNotFoundError) as error:
            raise InputError(f"cannot publish to {storage.url}: {describe(error)}") from None
        except Exception as error:  # each filesystem has errors of its own
            raise UnreachableError(f"cannot publish to {storage.url}: {describe(error)}") from None


class _Publisher:
    def __init__(self, repository: Repository, storage: Storage, check_all: bool) -> None:
        self._repository = repository
        self._storage = storage
        self._check_all = check_all
        self._history = repository.history()
        self._tag = storage.index_tag()
        self._sizes = storage.sizes()
        self._verified: set[str] = set()  # keys
        self._uploaded = 0

    def publish(self, force: bool) -> Publication:
        earlier = self._earlier_versions(force)
        servable = self._history.servable()
        versions = {}
        warnings = []
        for version in filter(servable.__contains__, self._repository.versions()):
            try:
                versions[version] = self._publish_version(version, earlier.get(version))
            except _UnfitError as error:
                fate = "its published copy is kept" if version in earlier else "it is not published"
                warnings.append(f"Version {version} does not load, so {fate}: {error}")
                if version in earlier:
                    versions[version] = earlier[version]
        deployed = self._history.deployed
        if deployed and deployed not in self._repository.versions():
            raise DamagedError(f"the deployed version {deployed} is not in the store. Restore it, or roll back.")
        self._storage.write_index(Index(versions=versions, history=self._history), replacing=self._tag)
        warnings += self._prune({file.key for files in versions.values() for file in files})
        return Publication(versions=list(versions), deployed=deployed, uploaded=self._uploaded, warnings=warnings)

    def _earlier_versions(self, force: bool) -> dict[str, list[PublishedFile]]:
        """What this store has published there before."""
        if self._tag is None:
            return {}
        try:
            index = self._storage.read_index()
        except DamagedError:
            return {}
        if _continues(self._history, index.history):
            return index.versions
        if force:
            return {}
        raise InputError(
            f"{self._storage.url} holds decisions that this store does not know, so it belongs to another project or "
            "to a later copy of this one. Give each project its own publish.url. To replace what is there, as after "
            "restoring a backup, run `labelmill publish --force`."
        )

    def _publish_version(self, version: str, earlier: list[PublishedFile] | None) -> list[PublishedFile]:
        files = _checked_files(self._repository, version, earlier)
        read_back = self._check_all or version == self._history.deployed
        for file in files:
            if file.key not in self._verified and not self._is_there(file, read_back):
                self._storage.write(file.key, _content(self._repository, version, file))
                self._verified.add(file.key)
                self._uploaded += 1
        return files

    def _is_there(self, file: PublishedFile, read_back: bool) -> bool:
        if self._sizes.get(file.key) != file.size:
            return False
        if read_back:
            if hashlib.sha256(self._storage.read(file.key)).hexdigest() != file.sha256:
                return False
            self._verified.add(file.key)
        return True

    def _prune(self, needed: set[str]) -> list[str]:
        try:
            for key in self._sizes.keys() - needed:
                self._storage.delete(key)
        except Exception as error:  # servers have what they need by now
            return [f"Files that are no longer needed stay in {self._storage.url}: {describe(error)}"]
        return []


class _UnfitError(Exception):
    """A version in the store is not one that a server would load."""


def _checked_files(repository: Repository, version: str, earlier: list[PublishedFile] | None) -> list[PublishedFile]:
    """Files other than those that are published already must pass a server's checks."""
    from labelmill_serving.server.deployment import Model

    try:
        folder = repository.folder(version)
        checksums = {name: sha256(folder / name) for name in SERVED_FILES}
        if encoder := repository.metadata(version).text_encoder:
            checksums |= encoder.checksums  # its files are large, and are only read when they are needed
        files = [
            PublishedFile(name=name, sha256=checksum, size=(folder / name).stat().st_size)
            for name, checksum in checksums.items()
        ]
        if files != earlier:
            Model.load(repository, version)
    except Exception as error:  # as for a server, any failure to load
        raise _UnfitError(error) from error
    return files


def _content(repository: Repository, version: str, file: PublishedFile) -> bytes:
    path = repository.path / version / file.name
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise _UnfitError(f"{path} has changed since it was stored. Run its day again to restore it.")
    return content


def _continues(history: History, published: History) -> bool:
    """Events are only ever added, so a store's history starts with any that it has published."""

    def outline(of: History) -> list[object]:
        return [(event.at, event.action, event.version, event.key) for event in of.events]

    return outline(history)[: len(published.events)] == outline(published)
