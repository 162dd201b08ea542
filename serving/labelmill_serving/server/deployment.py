"""Follows the repository's history, and lets a version take traffic only once it reproduces its stored scores."""

import json
import logging
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.outputs import output_names, outputs
from labelmill_serving.repository import CATEGORIES_FILE, HISTORY_FILE, REFERENCE_FILE, Categories, Repository
from labelmill_serving.scorer import TOLERANCE, Scorer
from labelmill_serving.threshold import Threshold

log = logging.getLogger(__name__)
POLL_SECONDS = 0.25
RETRY_SECONDS = 3
KEPT_VERSIONS = 4
HISTORY_FILES = "history*.json"  # the history, or the copy that stands in for it


class Vocabulary(NamedTuple):
    column: str
    categories: frozenset[str] | None  # those that are neither missing nor unseen; None if the column has none


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    version: str
    scorer: Scorer
    vocabularies: dict[str, Vocabulary]  # by input
    threshold: Threshold | None = None

    @classmethod
    def load(cls, repository: Repository, version: str) -> "Model":
        """Scoring the reference rows both warms the session and checks it."""
        scorer = repository.scorer(version)
        folder = repository.folder(version)
        reference = pq.read_table(folder / REFERENCE_FILE)
        inputs = [column.input for column in scorer.columns]
        names = [column.name for column in scorer.columns]
        rows = reference.select(inputs).rename_columns(names)
        difference = float(np.abs(scorer.score(rows) - np.array(reference["score"].to_pylist())).max())
        if not difference <= TOLERANCE:
            raise DamagedError(f"its reference rows score {difference:.1e} away from what was stored with them")
        stored = Categories.read(folder / CATEGORIES_FILE)
        vocabularies = {}
        for column in scorer.columns:
            categories = frozenset(stored.seen(column.name)) - {""} if column.name in stored.known else None
            vocabularies[column.input] = Vocabulary(column.name, categories)
        return cls(name=repository.metadata(version).name, version=version, scorer=scorer, vocabularies=vocabularies)

    @property
    def output_names(self) -> list[str]:
        return output_names(self.scorer.classes, self.threshold)

    @property
    def parameters(self) -> dict[str, str]:
        """What the model's metadata says of it. The protocol allows no list here."""
        parameters = {"version": self.version}
        if self.scorer.classes:
            parameters["classes"] = json.dumps(self.scorer.classes)
        if self.threshold and self.threshold.value is not None:
            parameters |= {"threshold": repr(self.threshold.value), "threshold_date": str(self.threshold.date)}
        return parameters

    def outputs(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """An array of shape (rows,) for each of `output_names`."""
        return outputs(scores, self.scorer.classes, self.threshold)


def find_repository(path: Path) -> Repository:
    """`path` is a model's folder, or a store or a `models` folder that holds just one model."""
    if any(path.glob(HISTORY_FILES)):
        return Repository(path)
    files = [*path.glob(f"*/{HISTORY_FILES}"), *path.glob(f"models/*/{HISTORY_FILES}")]
    found = sorted({file.parent for file in files})
    if len(found) > 1:
        names = ", ".join(folder.name for folder in found)
        raise InputError(f"{path} holds several models ({names}). Name one model's folder.")
    return Repository(found[0] if found else path)


class Deployment:
    """`current` is replaced whole, so a request that has read it keeps one version and one threshold throughout."""

    def __init__(self, path: Path) -> None:
        self.current: Model | None = None
        self.problem: str | None = None  # why the deployed version is not the one that is serving
        self.failed_loads = 0
        self.versions: list[str] = []  # those that versioned routes may name
        self.name: str | None = None  # the model's, once a version is deployed or awaits approval
        self.repository = find_repository(path)
        self._path = path
        self._cached: dict[str, Model] = {}
        self._thresholds: dict[str, Threshold] = {}
        self._loading = threading.Lock()
        self._history_bytes: object = None
        self._retry_at = 0.0

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        try:
            if self.current is None:
                self.repository = find_repository(self._path)
            file = self.repository.path / HISTORY_FILE
            history_bytes = file.read_bytes() if file.exists() else None
            retry_is_due = self.problem and time.monotonic() >= self._retry_at
            if history_bytes != self._history_bytes or retry_is_due:
                self._history_bytes = history_bytes
                self._switch()
        except Exception as error:  # whatever is wrong on disk, what is loaded goes on serving
            self._record_problem(f"the history cannot be read: {error}")

    def loaded(self, version: str) -> Model | None:
        current = self.current
        return current if current and current.version == version else self._cached.get(version)

    def load(self, version: str) -> Model:
        with self._loading:
            return self.loaded(version) or self._cache(Model.load(self.repository, version))

    def _switch(self) -> None:
        history = self.repository.history()
        self._renew_thresholds(history.thresholds)
        servable = history.servable()
        self.versions = [version for version in self.repository.versions() if version in servable]
        if not history.deployments and self.versions:
            self.name = self.repository.metadata(self.versions[-1]).name
        # A server that starts while the deployed version is broken falls back on the ones before it.
        newest_first = history.deployments[::-1]
        candidates = newest_first[:1] if self.current else newest_first
        for version in candidates:
            try:
                if not self.current or self.current.version != version:
                    self.current = self._cache(Model.load(self.repository, version))
                    self.name = self.current.name
                    log.info("Serving version %s of %s.", version, self.current.name)
            except Exception as error:
                if version == history.deployed:
                    self._record_problem(f"version {version} cannot be loaded: {error}")
                continue
            if version == history.deployed:
                self.problem = None
            return

    def _renew_thresholds(self, thresholds: dict[str, Threshold]) -> None:
        with self._loading:
            self._thresholds = thresholds
            self._cached = {version: self._with_threshold(model) for version, model in self._cached.items()}
            self.current = self.current and self._with_threshold(self.current)

    def _with_threshold(self, model: Model) -> Model:
        threshold = self._thresholds.get(model.version)
        return model if threshold == model.threshold else replace(model, threshold=threshold)

    def _cache(self, model: Model) -> Model:
        model = self._with_threshold(model)
        entries = [*self._cached.items(), (model.version, model)]
        self._cached = dict(entries[-KEPT_VERSIONS:])
        return model

    def _record_problem(self, problem: str) -> None:
        self._retry_at = time.monotonic() + RETRY_SECONDS
        if problem != self.problem:
            self.problem = problem
            self.failed_loads += 1
            prefix = f"Version {self.current.version} stays in service: " if self.current else ""
            log.warning("%s%s", prefix, problem)
