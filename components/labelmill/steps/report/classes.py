"""The report's figures for each of many classes, and their confusion matrix."""

from dataclasses import dataclass

import numpy as np

from labelmill.metrics.auc import auc
from labelmill.steps.report.models import Table
from labelmill.store.day import Tally
from labelmill.store.evaluation import Evaluation
from labelmill.store.slots import Output
from labelmill.store.trained import SCORES
from labelmill.store.window import Window
from labelmill_serving.outputs import likeliest

MATRIX_WIDTH = 900  # pixels
WIDEST_CELL = 48
NARROWEST_WITH_COUNT = 26
WORST_CONFUSIONS = 10


def vote_figures(window: Window) -> Table:
    """For each class, how many rules vote for it in the window, and how often."""
    tallies = [sum((day.summary.sources.get(name, Tally()) for day in window.days), Tally()) for name in window.sources]
    counts = np.array([tally.counts(len(window.classes)) for tally in tallies])
    return [
        {"class": name, "rules": int((votes > 0).sum()), "votes": int(votes.sum())}
        for name, votes in zip(window.classes, counts.T, strict=True)
    ]


@dataclass(frozen=True)
class ByClass:
    """The gate's labels against the scores of the candidate and of the deployed model."""

    evaluation: Evaluation
    labels: np.ndarray
    scores: dict[str, np.ndarray]

    @classmethod
    def read(cls, evaluation: Output[Evaluation]) -> "ByClass":
        with np.load(evaluation.folder / SCORES) as stored:
            scores = {name: stored[name] for name in ("student", "deployed") if name in stored}
            return cls(evaluation.result, stored["labels"], scores)

    def figures(self) -> Table:
        """A row for each class. Precision and recall are those of the candidate's `label`."""
        counts = self._counts()
        change = self.evaluation.class_change
        table = []
        for label, name in enumerate(self.evaluation.classes):
            aucs = {model: auc(self.labels == label, scores[:, label]) for model, scores in self.scores.items()}
            is_new = change is not None and name in change.added
            rows = int(counts[label].sum())
            predicted = int(counts[:, label].sum())
            table.append(
                {
                    "rows": rows,
                    "judged": label in (self.evaluation.judged or []),
                    "auc": aucs["student"],
                    "deployed_auc": None if is_new else aucs.get("deployed"),
                    "predicted": predicted,
                    "precision": counts[label, label] / predicted if predicted else None,
                    "recall": counts[label, label] / rows if rows else None,
                }
            )
        return table

    def confusion(self) -> Table:
        """The matrix's cells that hold any rows. `share` is of the rows that have the label."""
        counts = self._counts()
        names = self.evaluation.classes
        return [
            {
                "label": names[label],
                "predicted": names[predicted],
                "rows": int(counts[label, predicted]),
                "share": counts[label, predicted] / counts[label].sum(),
            }
            for label, predicted in np.argwhere(counts)
        ]

    def _counts(self) -> np.ndarray:
        counts = np.zeros((len(self.evaluation.classes),) * 2, int)
        np.add.at(counts, (self.labels, likeliest(self.scores["student"])), 1)
        return counts


@dataclass(frozen=True)
class Matrix:
    """How the page draws the confusion matrix."""

    places: dict[str, int]
    cell: int  # pixels
    shows_counts: bool
    worst: Table  # the largest cells off the diagonal

    @classmethod
    def of(cls, classes: list[str], confusion: Table) -> "Matrix":
        cell = min(MATRIX_WIDTH // len(classes), WIDEST_CELL)
        mistakes = [row for row in confusion if row["label"] != row["predicted"]]
        return cls(
            places={name: place for place, name in enumerate(classes)},
            cell=cell,
            shows_counts=cell >= NARROWEST_WITH_COUNT,
            worst=sorted(mistakes, key=lambda row: -row["rows"])[:WORST_CONFUSIONS],
        )
