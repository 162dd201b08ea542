"""A day's denoised labels: the weighted votes, with the model counted as one more vote."""

import contextlib
import datetime as dt
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.errors import BlockedError
from labelmill.labels.columns import named, with_ids
from labelmill.metrics.majority import plain_vote
from labelmill.store.classes import ClassMap
from labelmill.store.evaluation import NEEDS_REVIEW
from labelmill.store.exclusions import excluded_days
from labelmill.store.matching import Matching
from labelmill.store.rows import Rows
from labelmill.store.slots import stored_days
from labelmill.store.snapshots import snapshot_of
from labelmill.store.trained import DISTILL, EXPORT
from labelmill.store.verdict import VALIDATE
from labelmill.store.window import open_window
from labelmill_serving import InputError, Scorer
from labelmill_serving.errors import DamagedError
from labelmill_serving.outputs import by_class
from labelmill_serving.repository import METADATA_FILE, MODEL_FILE, Metadata
from labelmill_serving.repository.history import History

CHUNK_CELLS = 4_000_000
MODEL_WEIGHT = 1.0  # that of a typical vote
SAMPLE_ROWS = 20_000
SURE = 0.998  # the share of unvoted rows on which the model must be less sure, for it to leave the commonest class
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
        self.classes = verdict.classes.names  # those of the window's day
        self._unvoted = config.data.unvoted

        history = config.repository.history()
        exported = EXPORT.require(config, self.date)
        student = DISTILL.require(config, self.date).result
        self.version = _version_of(config, exported.fingerprint)  # None until the gate has seen it
        self.learned = student.learned
        self.shares = {name: source.weight for name, source in student.sources.items()}
        self._scorer = Scorer(exported.folder / MODEL_FILE, cache=config.embeddings_path)
        self._calibrated = Metadata.read(exported.folder / METADATA_FILE).calibrated
        if date is None and history.deployed and _is_rejected(history, self.version):
            self._use_version(config, history.deployed, verdict.classes)
        self._matching = Matching(self._scorer.classes, verdict.classes)
        if not self._matching.is_comparable:
            raise EXPORT.out_of_date(self.date)
        self.sources = list(self.learned)
        weights = np.array([source.vote_weights for source in self.learned.values()], np.float32).T
        self.weights = self._matching.vote_weights(weights)  # (classes, sources): what a vote counts for

    @property
    def model_name(self) -> str:
        return f"version {self.version}" if self.version else f"the candidate of {self.date}"

    def _use_version(self, config: Config, version: str, classes: ClassMap) -> None:
        """Unless it lacks one of the classes, and so could never give that label."""
        metadata = config.repository.metadata(version)
        snapshot = snapshot_of(config, version)
        if snapshot and snapshot.record.learned and len(Matching(metadata.classes, classes).shared) == classes.count:
            self.version = version
            self.learned = snapshot.record.learned
            self.shares = metadata.source_weights
            self._calibrated = metadata.calibrated
            self._scorer = config.repository.scorer(version)

    @property
    def chunk_rows(self) -> int:
        return max(CHUNK_CELLS // max(self.weights.shape), 1000)

    def scores(self, rows: Rows) -> np.ndarray:
        """(rows,), or (rows, classes) for more than two."""
        return self._matching.scores(rows.scores(self._scorer))

    def tally(self, votes: np.ndarray) -> np.ndarray:
        """(rows, classes): the weight of each row's votes for each class."""
        totals = np.zeros((len(votes), len(self.weights)), np.float32)
        for cast, weights in zip(votes.T, self.weights.T, strict=True):
            rows = np.flatnonzero(cast >= 0)
            totals[rows, cast[rows]] += weights[cast[rows]]
        return totals

    def probabilities(self, votes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(rows, classes): each class's share of the votes' weight and the model's."""
        totals = self.tally(votes)
        if self._unvoted == "negative":
            totals[votes.max(axis=1) < 0, 0] = 1
        return (totals + MODEL_WEIGHT * by_class(scores)) / (totals.sum(axis=1, keepdims=True) + MODEL_WEIGHT)

    def labels(self, votes: np.ndarray, scores: np.ndarray, gold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and the confidence in it, up to 1. Gold stands, and so do unanimous votes."""
        cautious = by_class(scores) * self._odds
        label = self.probabilities(votes, cautious / cautious.sum(axis=1, keepdims=True)).argmax(axis=1)
        highest = votes.max(axis=1)
        is_unanimous = (highest >= 0) & ((votes < 0) | (votes == highest[:, None])).all(axis=1)
        label = np.where(is_unanimous, highest, label)
        label = np.where(gold >= 0, gold, label).astype(np.int8)
        confidence = np.maximum(of_label(self.probabilities(votes, scores), label), 1 / len(self.weights))
        return label, np.where(gold >= 0, 1, confidence).astype(np.float32)

    @cached_property
    def _odds(self) -> np.ndarray:
        """For each class, what the model's odds are multiplied by when it votes."""
        if self._calibrated or self._unvoted == "negative":
            return np.ones(len(self.weights))
        rows = self.window.rows.sample(min(SAMPLE_ROWS, self.chunk_rows))
        votes = rows.votes(self.sources)
        unvoted = rows.where(votes.max(axis=1) < 0)
        majority = plain_vote(votes, "ignore", classes=len(self.weights))
        counts = np.bincount(majority[majority >= 0], minlength=len(self.weights))
        return cautious_odds(by_class(self.scores(unvoted)), counts) if len(unvoted) else np.ones(len(self.weights))


def cautious_odds(unvoted_scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each class, a factor that makes the model favour the one that the votes give most often.

    Without gold, the scores rank rows but their threshold only reflects how broad the rules are, and a rare class is
    given far too often. So the threshold is set by rank, among the rows with no votes, where the model decides alone.
    With more classes the commonest is a poorer guess, so its factor shrinks, to nothing if `counts` are all equal.

    >>> cautious_odds(np.array([[0.2, 0.8]] * 10 + [[0.9, 0.1]] * 90), np.array([60, 40])).round(1).tolist()
    [4.0, 1.0]
    >>> cautious_odds(np.eye(3), np.array([30, 30, 30])).tolist()
    [1.0, 1.0, 1.0]
    """
    classes = unvoted_scores.shape[1]
    commonest = int(counts.argmax())
    logs = np.log(np.maximum(unvoted_scores, 1e-9, dtype=np.float64))
    margins = np.delete(logs, commonest, axis=1).max(axis=1) - logs[:, commonest]
    threshold = max(float(np.quantile(margins, SURE)), 0)
    lead = 1 if classes == 2 else (counts.max() - np.sort(counts)[-2]) / max(counts.sum(), 1)
    return np.where(np.arange(classes) == commonest, np.exp(threshold * lead / (classes - 1)), 1)


def of_label(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of (rows, classes), each row's value for its label."""
    return values[np.arange(len(labels)), labels]


def label_tables(denoiser: Denoiser, id_name: str) -> Iterator[pa.Table]:
    """Every row of the window with its label, a bounded number at a time."""
    for rows in denoiser.window.rows.chunks(denoiser.chunk_rows):
        votes = rows.votes(denoiser.sources)
        scores = denoiser.scores(rows)
        label, confidence = denoiser.labels(votes, scores, rows.gold)
        columns = {
            "date": rows.dates(),
            "label": named(label, denoiser.classes),
            "confidence": confidence,
            "score": scores if scores.ndim == 1 else of_label(scores, label),
            "votes": (votes >= 0).sum(axis=1),
            "gold": rows.gold >= 0,
        }
        yield with_ids(id_name, rows.ids(), columns)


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
