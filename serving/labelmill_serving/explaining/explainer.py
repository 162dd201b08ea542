"""Explains one version's scores."""

import functools
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from labelmill_serving.columns import feeds
from labelmill_serving.embedding import embedding_inputs
from labelmill_serving.explaining.shapley import Feeds, column_effects
from labelmill_serving.explaining.words import word_effects
from labelmill_serving.outputs import FLAG, LABEL, PERCENTILE, SCORE, by_class, likeliest, outputs
from labelmill_serving.repository import Repository
from labelmill_serving.repository.version import EXTREME_ROWS
from labelmill_serving.scorer import Scorer
from labelmill_serving.threshold import Threshold

SHOWN_WORDS = 20
DIGITS = 4
LEAST = 3e-8  # half a step of float32 below 1; a probability of 0 or 1 has no log-odds


class ColumnEffect(BaseModel):
    column: str
    effect: float


class WordEffect(BaseModel):
    column: str
    word: str  # or a tag
    effect: float


class Explained(BaseModel):
    """What `predict` gives for a row, and why. Effects are in log-odds, largest first; a positive one raises the score.

    Attributes:
        explained_class: With named classes, the one whose score is explained.
        base_score: That score for ordinary rows. The columns' effects add up to the way from there to this row's.
        columns: Every column.
        words: The words and tags that matter most. They are part of their columns' effects.
    """

    score: float
    label: str | None = None
    flag: bool | None = None
    percentile: float | None = None
    explained_class: str | None = None
    base_score: float
    columns: list[ColumnEffect]
    words: list[WordEffect]


class Explainer:
    """Explains a kept version's scores against the ordinary rows that are stored with it. It is deterministic.

    Args:
        repository: The model's repository.
        version: The version.
        scorer: That version, if it is loaded already.
    """

    def __init__(self, repository: Repository, version: str, scorer: Scorer | None = None) -> None:
        self.version = version
        # Without the cache of vectors, which has no use for texts with words taken out.
        self._scorer = scorer or Repository(repository.path).scorer(version)
        self.sha256 = self._scorer.sha256
        columns = self._scorer.columns
        rows, _ = repository.reference(version)
        self._ordinary = self._scorer.with_vectors(feeds(rows[EXTREME_ROWS:], columns))
        vectors = embedding_inputs(columns) if self._scorer.text_encoder else {}
        self._inputs = [[column.input] for column in columns]  # those that each column feeds
        for names in self._inputs:
            if names[0] in vectors:
                names.append(vectors[names[0]])

    def explain(self, inputs: Feeds, threshold: Threshold | None = None) -> Iterator[Explained]:
        """For each row of arrays that have the inputs' names, types and shapes."""
        scores = self._scorer.run(inputs)
        answers = outputs(scores, self._scorer.classes, threshold)
        given = {name: _as_printed(answers[name]) for name in (SCORE, LABEL, FLAG, PERCENTILE) if name in answers}
        positions = likeliest(scores) if scores.ndim == 2 else np.ones(len(scores), int)
        if threshold and threshold.position is not None:  # the question is then why it was flagged, or not
            positions[:] = threshold.position
        for place, position in enumerate(positions.tolist()):
            row = {name: values[place : place + 1] for name, values in inputs.items()}
            yield self._explain_row(row, position, {name: values[place] for name, values in given.items()})

    def _explain_row(self, row: Feeds, position: int, answers: dict) -> Explained:
        log_odds = functools.partial(self._log_odds, position)
        columns = self._scorer.columns
        base, effects = column_effects(log_odds, self._scorer.with_vectors(row), self._ordinary, self._inputs)
        by_column = [
            ColumnEffect(column=column.name, effect=round(effect, DIGITS))
            for column, effect in zip(columns, effects.tolist(), strict=True)
        ]
        by_word = [
            WordEffect(column=column.name, word=word, effect=round(effect, DIGITS))
            for column in columns
            for word, effect in word_effects(log_odds, row, column).items()
        ]
        return Explained(
            **answers,
            explained_class=self._scorer.classes[position] if self._scorer.classes else None,
            base_score=1 / (1 + np.exp(-base)),
            columns=sorted(by_column, key=lambda found: -abs(found.effect)),
            words=sorted(by_word, key=lambda found: -abs(found.effect))[:SHOWN_WORDS],
        )

    def _log_odds(self, position: int, rows: Feeds) -> np.ndarray:
        scores = by_class(self._scorer.run(rows).astype(np.float64))
        others = np.delete(scores, position, axis=1).sum(axis=1)
        return np.log(np.maximum(scores[:, position], LEAST)) - np.log(np.maximum(others, LEAST))


def _as_printed(values: np.ndarray) -> list:
    """With the digits that `predict` gives.

    >>> _as_printed(np.array([1.67], np.float32)), _as_printed(np.array([True]))
    ([1.67], [True])
    """
    return (values.astype(str).astype(float) if values.dtype == np.float32 else values).tolist()
