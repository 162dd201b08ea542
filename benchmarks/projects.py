"""Loads a benchmark project as arrays, encoded as the pipeline encodes them.

A project is a labelmill project with one day of data, plus test.parquet and answers.csv (the test rows and
their labels) and truth.csv (the training rows' labels).
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

from labelmill import load_config
from labelmill.config.dates import parse_date
from labelmill.pipeline.validation import validate
from labelmill.steps.encode.step import encode
from labelmill.steps.ingest.step import ingest
from labelmill.steps.train.dataset import open_dataset
from labelmill.store.encoded import ENCODER
from labelmill.store.encoder import Encoder
from labelmill.store.window import open_window
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import Features

DATE = "2026-01-01"
RULE_TASKS = ["youtube", "sms", "bank-rules", "adult-rules"]
SIMULATED = [f"{data}-{noise}" for data in ("bank", "mnist", "svhn") for noise in ("class", "instance")]
TWO_CLASS = [*RULE_TASKS, "music", "polarity", *SIMULATED, "electricity-rules", "yelp", "imdb", "cdr"]
MANY_CLASS = ["trec", "agnews", "semeval", "massive18", "music10", "labelme"]
TASKS = [*TWO_CLASS, *MANY_CLASS]


@dataclass
class Task:
    features: Features
    votes: np.ndarray
    truth: np.ndarray
    test: Features
    answers: np.ndarray
    seed: int
    ids: pa.ChunkedArray | None = None  # of the training rows

    @property
    def classes(self) -> int:
        return int(max(self.votes.max(), self.truth.max(), self.answers.max())) + 1

    def auc(self, scores: np.ndarray) -> float:
        return 100 * roc_auc_score(self.answers, scores)

    def measure(self, probabilities: np.ndarray) -> float:
        """AUC for two classes, and accuracy for more, times 100."""
        if self.classes == 2:
            return self.auc(probabilities[:, 1])
        return 100 * float(np.mean(probabilities.argmax(axis=1) == self.answers))

    def score(self, model: Estimator) -> float:
        return self.measure(model.predict_proba(self.test))

    def fit(self, model: Estimator, gold: np.ndarray | None = None) -> Estimator:
        return model.fit(self.features, self.votes, gold, classes=self.classes)


def load(project: Path, text_encoder: str | None = None) -> Task:
    """The rows that the pipeline would train on: those set aside for the gate are left out here too."""
    config = load_config(project / "labelmill.yaml")
    with tempfile.TemporaryDirectory() as store:
        skip = config.validation.model_copy(update={"tfdv": "skip"})
        columns = config.columns.model_copy(update={"text_encoder": text_encoder})
        config = config.model_copy(update={"store": store, "validation": skip, "columns": columns})
        ingest(config, DATE)
        verdict = validate(config, DATE).result
        with open_dataset(encode(config, DATE).folder) as stored:
            data = stored.read(np.arange(len(stored)))
        encoder = Encoder.load(ENCODER.require(config, parse_date(DATE)), config.embeddings_path)
        trained_on = open_window(config, verdict).training
        test = pq.read_table(project / "test.parquet")
        return Task(
            data.features,
            data.labels.votes,
            labels_of(project / "truth.csv", trained_on.ids(), config.data.classes),
            encoder.transform([test], len(test)),
            labels_of(project / "answers.csv", test["id"], config.data.classes),
            config.seed,
            trained_on.ids(),
        )


def labels_of(path: Path, ids: pa.ChunkedArray, classes: list[str]) -> np.ndarray:
    table = pyarrow.csv.read_csv(path).to_pydict()
    by_id = dict(zip(table["id"], table["label"], strict=True))
    labels = [by_id[name] for name in ids.to_pylist()]
    return np.array([classes.index(str(label)) for label in labels] if classes else labels)


def print_row(*cells: object) -> None:
    """One row of a Markdown table."""
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
