"""A day's denoised labels: the weighted votes, with the model counted as one more vote."""

import datetime as dt
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.store.rows import Rows
from labelmill.store.slots import stored_days
from labelmill.store.trained import DISTILL, EXPORT
from labelmill.store.verdict import passed_verdict
from labelmill.store.window import open_window
from labelmill_serving import InputError, Scorer
from labelmill_serving.repository import MODEL_FILE

CHUNK_CELLS = 4_000_000
MODEL_WEIGHT = 1.0  # that of a typical vote


class Denoiser:
    """What was learned on a day, or on the latest day that has a model. It needs no TensorFlow."""

    def __init__(self, config: Config, date: dt.date | None = None) -> None:
        self.date = date or _latest_trained(config)
        verdict = passed_verdict(config, self.date).result
        self._scorer = Scorer(EXPORT.require(config, self.date).folder / MODEL_FILE)
        self._unvoted = config.data.unvoted
        student = DISTILL.require(config, self.date).result
        self.window = open_window(config, verdict)
        self.kinds = verdict.kinds
        self.learned = student.learned
        self.sources = list(student.learned)
        self.shares = {name: source.weight for name, source in student.sources.items()}
        # Of shape (2, sources): what a negative and a positive vote count for.
        self.weights = np.array([source.vote_weights for source in self.learned.values()], np.float32).T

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


def _latest_trained(config: Config) -> dt.date:
    for day in reversed(stored_days(config)):
        if EXPORT.find(config, day):
            return day
    raise InputError("no day has been trained yet. Run `labelmill run --date DATE` first.")
