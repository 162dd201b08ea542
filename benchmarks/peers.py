# /// script
# requires-python = ">=3.11"
# dependencies = ["crowd-kit", "lightgbm", "pandas", "pyarrow", "pyyaml", "scikit-learn", "snorkel"]
# ///
"""The peers' test scores: uv run peers.py FOLDER [FOLDER ...], one folder of projects for each seed.

The score is AUC for two classes, and accuracy for more. Each label model feeds logistic regression and LightGBM
at their defaults, and with many classes also logistic regression with the classes balanced. The best of these on
the test set counts. It needs none of labelmill, and labelmill needs none of it.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import yaml
from crowdkit.aggregation import DawidSkene
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from snorkel.labeling.model import LabelModel

DATE = "2026-01-01"

Matrix = np.ndarray | sp.csr_matrix


def plain_vote(votes: np.ndarray, classes: int) -> np.ndarray:
    counts = (votes[:, :, None] == np.arange(classes)).sum(axis=1)
    return counts / counts.sum(axis=1, keepdims=True)


def snorkel(votes: np.ndarray, classes: int) -> np.ndarray:
    model = LabelModel(cardinality=classes, verbose=False)
    model.fit(votes, seed=0, progress_bar=False)
    return model.predict_proba(votes)


def dawid_skene(votes: np.ndarray, classes: int) -> np.ndarray:
    task, worker = np.nonzero(votes >= 0)
    answers = pd.DataFrame({"task": task, "worker": worker, "label": votes[task, worker]})
    soft = DawidSkene(n_iter=100).fit_predict_proba(answers)
    return soft.sort_index().reindex(columns=range(classes), fill_value=0).to_numpy(float)


def class_names(project: Path) -> list[str]:
    config = yaml.safe_load((project / "labelmill.yaml").read_text())
    return config["data"].get("classes", ["0", "1"])


def read_rows(path: Path) -> pd.DataFrame:
    """A column of vectors becomes a column for each of their numbers."""
    rows = pd.read_parquet(path).set_index("id")
    for name in list(rows):
        if isinstance(rows[name].iloc[0], np.ndarray):
            numbers = pd.DataFrame(np.stack(rows.pop(name)), index=rows.index)
            rows = rows.join(numbers.add_prefix(name))
    return rows


def read_labels(path: Path, ids: pd.Index, names: list[str]) -> np.ndarray:
    """Classes' positions, or -1 for none, with a column for each source."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.pivot(index="id", columns="source", values="label") if "source" in table else table.set_index("id")
    return table.reindex(ids).apply(pd.Index(names).get_indexer).to_numpy(int)


def encode(rows: pd.DataFrame, test: pd.DataFrame) -> tuple[Matrix, Matrix]:
    numeric = list(rows.select_dtypes("number"))
    categories = [name for name in rows if name not in [*numeric, "text"]]
    parts = [(StandardScaler(), numeric), (OneHotEncoder(handle_unknown="ignore"), categories)]
    if "text" in rows:
        parts.append((TfidfVectorizer(), "text"))
    encoder = make_column_transformer(*parts)
    return encoder.fit_transform(rows), encoder.transform(test)


def end_models(features: Matrix, soft: np.ndarray, test: Matrix) -> Iterator[np.ndarray]:
    """Each end model's probabilities on the test rows. A row counts as every class, weighted by its soft label."""
    rows, classes = soft.shape
    repeated = features[np.tile(np.arange(rows), classes)]
    labels = np.repeat(np.arange(classes), rows)
    fits = [(LogisticRegression(max_iter=300), soft), (LGBMClassifier(verbose=-1), soft)]
    if classes > 2:
        shares = soft.mean(axis=0)
        balanced = np.divide(soft, classes * shares, out=np.zeros_like(soft), where=shares > 0)
        fits.append((LogisticRegression(max_iter=300), balanced))
    for model, weights in fits:
        yield model.fit(repeated, labels, sample_weight=weights.T.ravel()).predict_proba(test)


def score(probabilities: np.ndarray, answers: np.ndarray) -> float:
    if probabilities.shape[1] == 2:
        return 100 * roc_auc_score(answers, probabilities[:, 1])
    return 100 * float(np.mean(probabilities.argmax(axis=1) == answers))


def measure(project: Path) -> list[list[float]]:
    """A score for each label model and end model."""
    names = class_names(project)
    rows = read_rows(project / "data" / DATE / "features.parquet")
    test = read_rows(project / "test.parquet")
    votes = read_labels(project / "data" / DATE / "votes.csv", rows.index, names)
    answers = read_labels(project / "answers.csv", test.index, names)[:, 0]
    features, test_features = encode(rows, test)
    voted = votes.max(axis=1) >= 0
    scores = []
    for label_model in (plain_vote, snorkel, dawid_skene):
        soft = label_model(votes[voted], len(names))
        scores.append([score(predicted, answers) for predicted in end_models(features[voted], soft, test_features)])
    return scores


def main(folders: list[str]) -> None:
    print("| Task | Score | Vote | Snorkel | Dawid-Skene |\n|---|---|---|---|---|")
    for project in sorted(Path(folders[0]).iterdir()):
        if len(list(project.glob("data/*"))) == 1:
            best = np.mean([measure(Path(folder) / project.name) for folder in folders], axis=0).max(axis=1)
            metric = "AUC" if len(class_names(project)) == 2 else "accuracy"
            print(f"| {project.name} | {metric} |", " | ".join(f"{value:.1f}" for value in best), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
