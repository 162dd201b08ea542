"""Follows the repository's history, and lets a version take traffic only once it has proved itself."""

import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.repository import CATEGORIES_FILE, HISTORY_FILE, REFERENCE_FILE, Categories, Repository
from labelmill_serving.scorer import TOLERANCE, Scorer

log = logging.getLogger(__name__)
POLL_SECONDS = 0.25
RETRY_SECONDS = 3
KEPT_VERSIONS = 4


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    version: str
    scorer: Scorer
    # By string input: its column, and the categories that are neither missing nor unseen (None for text).
    ordinary: dict[str, tuple[str, frozenset[str] | None]]

    @classmethod
    def load(cls, repository: Repository, version: str) -> "Model":
        """Scoring the reference rows both warms the session and checks it."""
        scorer, folder = repository.scorer(version), repository.folder(version)
        reference = pq.read_table(folder / REFERENCE_FILE)
        rows = reference.select([c.input for c in scorer.columns]).rename_columns([c.name for c in scorer.columns])
        difference = float(np.abs(scorer.score(rows) - reference["score"].to_numpy()).max())
        if not difference <= TOLERANCE:
            raise DamagedError(f"its reference rows score {difference:.1e} away from what was stored with them")
        known = Categories.read(folder / CATEGORIES_FILE).known
        ordinary = {
            c.input: (c.name, frozenset(known[c.name]) - {""} if c.name in known else None) for c in scorer.columns
        }
        return cls(repository.metadata(version).name, version, scorer, ordinary)


def find_repository(path: Path) -> Repository:
    """`path` is a model's folder, or a store or a `models` folder that holds just one model."""
    found = (
        []
        if (path / HISTORY_FILE).exists()
        else [*path.glob(f"*/{HISTORY_FILE}"), *path.glob(f"models/*/{HISTORY_FILE}")]
    )
    if len(found) > 1:
        names = ", ".join(sorted(file.parent.name for file in found))
        raise InputError(f"{path} holds several models ({names}). Name one model's folder.")
    return Repository(found[0].parent if found else path)


class Deployment:
    """`current` is replaced whole, so a request that has read it keeps one version from start to end."""

    def __init__(self, path: Path) -> None:
        self.current: Model | None = None
        self.problem: str | None = None  # why the deployed version is not the one that is serving
        self.failed_loads = 0
        self.versions: list[str] = []  # those that were ever deployed, which versioned routes may name
        self.repository = find_repository(path)
        self._path = path
        self._others: dict[str, Model] = {}
        self._loading = threading.Lock()
        self._stamp: object = None
        self._retry_at = 0.0

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        try:
            if self.current is None:
                self.repository = find_repository(self._path)
            file = self.repository.path / HISTORY_FILE
            stamp = file.read_bytes() if file.exists() else None
            if stamp != self._stamp or (self.problem and time.monotonic() >= self._retry_at):
                self._stamp = stamp
                self._switch()
        except Exception as error:  # whatever is wrong on disk, what is loaded goes on serving
            self._complain(f"the history cannot be read: {error}")

    def loaded(self, version: str) -> Model | None:
        current = self.current
        return current if current and current.version == version else self._others.get(version)

    def load(self, version: str) -> Model:
        with self._loading:
            return self.loaded(version) or self._keep(Model.load(self.repository, version))

    def _switch(self) -> None:
        history = self.repository.history()
        deployed = history.ever_deployed()
        self.versions = [v for v in self.repository.versions() if v in deployed]
        # A server that starts while the deployed version is broken falls back on the ones before it.
        for version in history.deployments[::-1][: 1 if self.current else None]:
            try:
                if not self.current or self.current.version != version:
                    self.current = self._keep(Model.load(self.repository, version))
                    log.info("Serving version %s of %s.", version, self.current.name)
            except Exception as error:
                if version == history.deployed:
                    self._complain(f"version {version} cannot be loaded: {error}")
                continue
            if version == history.deployed:
                self.problem = None
            return

    def _keep(self, model: Model) -> Model:
        self._others = dict([*self._others.items(), (model.version, model)][-KEPT_VERSIONS:])
        return model

    def _complain(self, problem: str) -> None:
        self._retry_at = time.monotonic() + RETRY_SECONDS
        if problem != self.problem:
            self.problem, self.failed_loads = problem, self.failed_loads + 1
            log.warning("%s%s", f"Version {self.current.version} stays in service: " if self.current else "", problem)
