"""A day's denoised labels: the weighted votes, with the model counted as one more vote."""

import datetime as dt

import numpy as np

from labelmill.config import Config
from labelmill.gate.evaluation import score_rows
from labelmill.store import stored_days
from labelmill.training import DISTILL, EXPORT, export_key
from labelmill.validate import open_window, passed_verdict
from labelmill.window import Rows
from labelmill_serving import InputError, Scorer
from labelmill_serving.repository import MODEL_FILE

MODEL_WEIGHT = 1.0  # that of a typical vote


class Denoiser:
    """What was learned on a day, or on the latest day that has a model. It needs no TensorFlow."""

    def __init__(self, config: Config, date: dt.date | None = None) -> None:
        self.date = date or _latest_trained(config)
        verdict = passed_verdict(config, self.date).result
        self._scorer = Scorer(EXPORT.require(config, self.date, export_key(config, verdict)).folder / MODEL_FILE)
        trained, self._unvoted = DISTILL.require(config, self.date).result, config.data.unvoted
        self.window, self.kinds, self.learned = open_window(config, verdict), verdict.kinds, trained.learned
        self.sources, self.shares = self.window.sources, {name: s.weight for name, s in trained.sources.items()}
        self.weights = np.array([self.learned[name].vote_weights for name in self.sources], np.float32).T

    def scores(self, rows: Rows) -> np.ndarray:
        return score_rows(self._scorer, rows)

    def tally(self, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each row's positive votes, and of all its votes."""
        against, favour = ((votes == label) @ self.weights[label] for label in (0, 1))
        return favour, favour + against

    def chance(self, votes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The probability that each row is positive."""
        favour, total = self.tally(votes)
        if self._unvoted == "negative":
            total = np.where(votes.max(axis=1) >= 0, total, 1)
        return (favour + MODEL_WEIGHT * scores) / (total + MODEL_WEIGHT)

    def labels(self, votes: np.ndarray, scores: np.ndarray, gold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and the confidence in it from 0.5 to 1. Gold stands, and so do unanimous votes."""
        chance, positive, negative = self.chance(votes, scores), (votes == 1).any(axis=1), (votes == 0).any(axis=1)
        label = np.where(gold >= 0, gold, np.where(positive != negative, positive, chance > 0.5)).astype(np.int8)
        return label, np.where(gold >= 0, 1, np.maximum(np.where(label == 1, chance, 1 - chance), 0.5)).astype(
            np.float32
        )


def _latest_trained(config: Config) -> dt.date:
    for day in reversed(stored_days(config)):
        if EXPORT.find(config, day):
            return day
    raise InputError("no day has been trained yet. Run `labelmill run --date DATE` first.")
