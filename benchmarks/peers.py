# /// script
# requires-python = ">=3.11"
# dependencies = ["crowd-kit", "lightgbm", "pandas", "pyarrow", "scikit-learn", "snorkel"]
# ///
"""Test AUC of the peers: uv run peers.py FOLDER [FOLDER ...], one folder of projects for each seed.

Each label model feeds logistic regression and LightGBM at their defaults, and the better of the two on the
test set counts. It needs none of labelmill, and labelmill needs none of it.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from crowdkit.aggregation import DawidSkene
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from snorkel.labeling.model import LabelModel


def plain_vote(votes: np.ndarray) -> np.ndarray:
    return (votes == 1).sum(axis=1) / (votes >= 0).sum(axis=1)


def snorkel(votes: np.ndarray) -> np.ndarray:
    model = LabelModel(verbose=False)
    model.fit(votes, seed=0, progress_bar=False)
    return model.predict_proba(votes)[:, 1]


def dawid_skene(votes: np.ndarray) -> np.ndarray:
    task, worker = np.nonzero(votes >= 0)
    answers = pd.DataFrame({"task": task, "worker": worker, "label": votes[task, worker]})
    return DawidSkene(n_iter=100).fit_predict_proba(answers)[1].sort_index().to_numpy()


def measure(project: Path) -> list[list[float]]:
    day = project / "data" / "2026-01-01"
    rows, test = (
        pd.read_parquet(path).set_index("id") for path in (day / "features.parquet", project / "test.parquet")
    )
    answers, cast = pd.read_csv(project / "answers.csv").label, pd.read_csv(day / "votes.csv")
    cast = cast.pivot(index="id", columns="source", values="label") if "source" in cast else cast.set_index("id")
    votes = cast.reindex(rows.index).fillna(-1).to_numpy(int)
    numeric = list(rows.select_dtypes("number"))
    encoder = make_column_transformer(
        (StandardScaler(), numeric),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in rows if name not in [*numeric, "text"]]),
        *[(TfidfVectorizer(), "text")] * ("text" in rows),
    )
    voted = votes.max(axis=1) >= 0
    features, unseen = encoder.fit_transform(rows)[voted], encoder.transform(test)
    twice = sp.vstack([features] * 2) if sp.issparse(features) else np.vstack([features] * 2)
    aucs = []
    for label_model in (plain_vote, snorkel, dawid_skene):
        soft = label_model(votes[voted])  # each row counts as both classes, by these weights
        labels, weights = np.repeat([1, 0], len(soft)), np.concatenate([soft, 1 - soft])
        models = (LogisticRegression(max_iter=300), LGBMClassifier(verbose=-1))
        scores = (model.fit(twice, labels, sample_weight=weights).predict_proba(unseen)[:, 1] for model in models)
        aucs.append([100 * roc_auc_score(answers, score) for score in scores])
    return aucs


def main(folders: list[str]) -> None:
    print("| Task | Vote | Snorkel | Dawid-Skene |\n|---|---|---|---|")
    for project in sorted(Path(folders[0]).iterdir()):
        if len(list(project.glob("data/*"))) == 1:
            aucs = np.mean([measure(Path(folder) / project.name) for folder in folders], axis=0).max(axis=1)
            print(f"| {project.name} |", " | ".join(f"{auc:.1f}" for auc in aucs), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
