"""A day's denoised labels: the weighted votes, with the model counted as one more vote."""

import contextlib
import datetime as dt
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.errors import BlockedError
from labelmill.store.evaluation import NEEDS_REVIEW
from labelmill.store.exclusions import excluded_days
from labelmill.store.rows import Rows
from labelmill.store.slots import stored_days
from labelmill.store.snapshots import snapshot_of
from labelmill.store.trained import DISTILL, EXPORT
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import open_window
from labelmill_serving import InputError, Scorer
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository import MODEL_FILE
from labelmill_serving.repository.history import History

CHUNK_CELLS = 4_000_000
MODEL_WEIGHT = 1.0  # that of a typical vote
REJECTED = (NEEDS_REVIEW, "worse", "below_min_auc", "replaced")


class Denoiser:
    """A day's window, and a model with the weights that it gave the sources. It needs no TensorFlow.

    The model is that day's. With no `date`, the window is the latest trained day's, and where the gate or an operator
    has rejected that day's model, the deployed one stands in.
    """

    def __init__(self, config: Config, date: dt.date | None = None) -> None:
        self.date = date or _latest_trained(config)
        verdict = VALIDATE.require(config, self.date).result
        if verdict.blocking:
            raise BlockedError(verdict.reason)
        self.window = open_window(config, verdict, exact=False)
        self.kinds = verdict.kinds
        self._unvoted = config.data.unvoted

        history = config.repository.history()
        exported = EXPORT.require(config, self.date)
        student = DISTILL.require(config, self.date).result
        self.version = _version_of(config, exported.fingerprint)  # None until the gate has seen it
        self.learned = student.learned
        self.shares = {name: source.weight for name, source in student.sources.items()}
        self._scorer = Scorer(exported.folder / MODEL_FILE, cache=config.embeddings_path)
        if date is None and history.deployed and _is_rejected(history, self.version):
            self._use_version(config, history.deployed)
        self.sources = list(self.learned)
        # Of shape (2, sources): what a negative and a positive vote count for.
        self.weights = np.array([source.vote_weights for source in self.learned.values()], np.float32).T

    @property
    def model_name(self) -> str:
        return f"version {self.version}" if self.version else f"the candidate of {self.date}"

    def _use_version(self, config: Config, version: str) -> None:
        snapshot = snapshot_of(config, version)
        if snapshot and snapshot.record.learned:
            self.version = version
            self.learned = snapshot.record.learned
            self.shares = config.repository.metadata(version).source_weights
            self._scorer = config.repository.scorer(version)

    def scores(self, rows: Rows) -> np.ndarray:
        return rows.scores(self._scorer)

    def tally(self, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each row's positive votes, and of all its votes."""
        negative = (votes == 0) @ self.weights[0]
        positive = (votes == 1) @ self.weights[1]
        return positive, positive + negative

    def probability(self, votes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The probability that each row is positive."""
        positive, total = self.tally(votes)
        if self._unvoted == "negative":
            total = np.where(votes.max(axis=1) >= 0, total, 1)
        return (positive + MODEL_WEIGHT * scores) / (total + MODEL_WEIGHT)

    def labels(self, votes: np.ndarray, scores: np.ndarray, gold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and the confidence in it from 0.5 to 1. Gold stands, and so do unanimous votes."""
        probability = self.probability(votes, scores)
        has_positive = (votes == 1).any(axis=1)
        has_negative = (votes == 0).any(axis=1)
        label = np.where(has_positive != has_negative, has_positive, probability > 0.5)
        label = np.where(gold >= 0, gold, label).astype(np.int8)
        confidence = np.maximum(np.where(label == 1, probability, 1 - probability), 0.5)
        return label, np.where(gold >= 0, 1, confidence).astype(np.float32)


def label_tables(denoiser: Denoiser, id_name: str) -> Iterator[pa.Table]:
    """Every row of the window with its label, a bounded number at a time."""
    everything = denoiser.window.rows
    size = max(CHUNK_CELLS // len(denoiser.sources), 1000)
    for start in range(0, len(everything), size):
        mask = np.zeros(len(everything), bool)
        mask[start : start + size] = True
        rows = everything.where(mask)
        votes = rows.votes(denoiser.sources)
        scores = denoiser.scores(rows)
        label, confidence = denoiser.labels(votes, scores, rows.gold)
        columns = [rows.ids(), rows.dates(), label, confidence, scores, (votes >= 0).sum(axis=1), rows.gold >= 0]
        yield pa.table(columns, names=[id_name, "date", "label", "confidence", "score", "votes", "gold"])


def _version_of(config: Config, fingerprint: str) -> str | None:
    repository = config.repository
    for version in reversed(repository.versions()):
        with contextlib.suppress(DamagedError):
            if repository.metadata(version).fingerprint == fingerprint:
                return version
    return None


def _is_rejected(history: History, version: str | None) -> bool:
    if version is None or version == history.deployed:
        return False
    decisions = [event for event in history.events if event.version == version and event.date]
    return version in history.ever_deployed() or (bool(decisions) and decisions[-1].reason_code in REJECTED)


def _latest_trained(config: Config) -> dt.date:
    excluded = excluded_days(config)
    for day in reversed(stored_days(config)):
        verdict = VALIDATE.find(config, day)
        is_blocked = verdict is not None and verdict.result.blocking
        if EXPORT.find(config, day) and day not in excluded and not is_blocked:
            return day
    raise InputError("no day has been trained yet. Run `labelmill run --date DATE` first.")
