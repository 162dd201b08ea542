"""One model's versions and history on disk, and the operator's commands on them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from labelmill_serving.embedding import TEXT_ENCODER_FILES
from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.repository.files import link_or_copy, publish_folder, sha256, write_atomically
from labelmill_serving.repository.history import Event, History
from labelmill_serving.repository.version import METADATA_FILE, MODEL_FILE, TRAINED_FILE, Metadata
from labelmill_serving.scorer import Scorer

HISTORY_FILE = "history.json"
HISTORY_COPY = "history.copy.json"  # read if the first is damaged or missing


class Repository:
    """One model's folder: `<version>/model.onnx`, `<version>/metadata.json` and `history.json`.

    Args:
        path: The folder, which is `<store>/models/<name>` in a project. It need not exist yet.
        cache: As for `Scorer`.

    Example:
        >>> repository = Repository(".labelmill/models/example")
        >>> repository.versions(), repository.history().deployed
        ([], None)

        Once a model is deployed, `repository.scorer(repository.require_deployed())` loads it.
    """

    def __init__(self, path: str | Path, cache: Path | None = None) -> None:
        self.path = Path(path)
        self._cache = cache

    def history(self) -> History:
        """Every decision so far, and the version that is deployed."""
        try:
            return History.read(self.path / HISTORY_FILE)
        except (FileNotFoundError, DamagedError) as error:
            if (self.path / HISTORY_COPY).exists():
                return History.read(self.path / HISTORY_COPY)
            if isinstance(error, DamagedError):
                raise
            return History()

    def versions(self) -> list[str]:
        """The versions that are kept, oldest first."""
        names = (folder.name for folder in self.path.glob("[0-9]*"))
        return sorted((name for name in names if name.isdecimal()), key=int)

    def folder(self, version: str) -> Path:
        """Where a version's files are. Raises `InputError` if it is not kept."""
        versions = self.versions()
        if version not in versions:
            raise InputError(
                f"there is no version {version!r} in {self.path}. "
                f"Its versions are: {', '.join(versions[-20:]) or 'none yet'}."
            )
        return self.path / version

    def metadata(self, version: str) -> Metadata:
        """What was recorded of a version when it was exported."""
        return Metadata.read(self._file(version, METADATA_FILE))

    def scorer(self, version: str, threads: int | None = None) -> Scorer:
        """A version, checked against its checksum and loaded. `threads` is as for `Scorer`."""
        model = self._file(version, MODEL_FILE)
        if sha256(model) != self.metadata(version).sha256:
            raise DamagedError(
                f"{model} has changed since it was exported. Run its day again to restore it, or roll back."
            )
        return Scorer(model, threads, self._cache)

    def trained_keys(self, version: str) -> np.ndarray:
        """The keys of the ids that the version was trained on."""
        path = self._file(version, TRAINED_FILE)
        try:
            return np.load(path)
        except (ValueError, EOFError) as error:
            raise DamagedError(f"{path} is damaged ({error}). Restore it, or roll back.") from error

    def require_deployed(self) -> str:
        """The deployed version. Raises `InputError` if there is none."""
        history = self.history()
        if history.deployed:
            return history.deployed
        advice = "Run `labelmill run --date DATE` first."
        if waiting := history.awaiting:
            advice = f"Version {waiting} awaits approval: name it with --version, or run `labelmill deploy {waiting}`."
        raise InputError(f"no model is deployed in {self.path}. {advice}")

    def add(self, source: Path) -> str:
        """Copy an exported folder in as the next version. One that is here keeps its number, and is mended."""
        ours = Metadata.read(source / METADATA_FILE)
        with self._lock():
            versions = self.versions()
            for version in reversed(versions):
                if self._is_same(version, ours):
                    self._mend(version, source, ours)
                    return version
            named = [event.version for event in self.history().events if event.version]
            version = str(max(map(int, versions + named), default=0) + 1)
            draft = self.path / ".draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            for file in source.iterdir():
                copy = link_or_copy if file.name in TEXT_ENCODER_FILES else shutil.copyfile
                copy(file, draft / file.name)
            publish_folder(draft, self.path / version)
            return version

    @contextmanager
    def edit(self) -> Iterator[History]:
        """The history under the repository's lock. Changes are written when the block ends."""
        with self._lock():
            history = self.history()
            yield history
            if history.events or history.thresholds:
                for path in (self.path / HISTORY_FILE, self.path / HISTORY_COPY):
                    if not path.exists() or path.read_bytes() != history.encode():
                        history.write(path)

    def rollback(self, to: str | None = None, *, by: str | None = None, reason: str | None = None) -> Event:
        """Go back to the previous deployment, or to an earlier one, and hold promotion.

        The history records the `reason`, and who it was `by`: by default, the user of this process.
        """
        if self.history().deployed is None:
            raise InputError("no model is deployed, so there is nothing to roll back.")
        with self.edit() as history:
            current = history.deployed
            earlier = history.deployments[:-1]
            if to is None and not earlier:
                raise InputError(f"version {current} is the first deployment: there is none before it.")
            to = earlier[-1] if to is None else to
            self.scorer(to)
            if to not in history.ever_deployed():
                raise InputError(f"version {to} was never deployed. To override the gate, use `deploy {to}`.")
            if to in earlier:
                latest_place = len(earlier) - 1 - earlier[::-1].index(to)
                del history.deployments[latest_place + 1 :]
            elif to != current:
                history.deployments.append(to)
            history.held = True
            done = f"Rolled back from version {current} to {to}"
            return history.add(Event.of_command("rollback", done, to, by, reason, "Promotion is held until `resume`."))

    def deploy(self, version: str, *, by: str | None = None, reason: str | None = None) -> Event | None:
        """Deploy a version whatever the gate said. None if it is deployed already. The rest is as for `rollback`."""
        self.scorer(version)
        with self.edit() as history:
            if history.deployed == version:
                return None
            history.deployments.append(version)
            return history.add(Event.of_command("deploy", f"Version {version} was deployed", version, by, reason))

    def resume(self, *, by: str | None = None, reason: str | None = None) -> Event | None:
        """Lift a rollback's hold on promotion. None if there was no hold. The rest is as for `rollback`."""
        if not self.history().held:
            return None
        with self.edit() as history:
            history.held = False
            return history.add(Event.of_command("resume", "Promotion was resumed", None, by, reason))

    def prune(self, candidates: int, deployments: int) -> None:
        """Keep only this many of the newest versions, and of the deployments that rollbacks would step through.

        A version that awaits approval stays too.
        """
        with self.edit() as history:
            needed = [*history.deployments[-deployments:], history.awaiting]
            for version in set(self.versions()[:-candidates]).difference(needed):
                trash = self.path / ".pruned"
                shutil.rmtree(trash, ignore_errors=True)
                shutil.rmtree((self.path / version).rename(trash))
                history.thresholds.pop(version, None)

    def _is_same(self, version: str, ours: Metadata) -> bool:
        try:
            return self.metadata(version).fingerprint == ours.fingerprint
        except DamagedError:
            model = self.path / version / MODEL_FILE
            return model.is_file() and sha256(model) == ours.sha256

    def _mend(self, version: str, source: Path, ours: Metadata) -> None:
        """Restore a version's files from `source`, unless the version is whole and came from another export."""
        with suppress(DamagedError):
            self.scorer(version)
            if self.metadata(version).created_at != ours.created_at:
                return
        for file in source.iterdir():
            stored = self.path / version / file.name
            if not stored.is_file() or sha256(stored) != sha256(file):
                write_atomically(stored, file.read_bytes())

    def _file(self, version: str, name: str) -> Path:
        path = self.folder(version) / name
        if not path.is_file():
            raise DamagedError(f"{path} is missing. Restore it, or roll back.")
        return path

    def _lock(self) -> FileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / ".lock")
