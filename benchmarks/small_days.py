"""The student's score on a few rows of each task that has no text: small_days.py FOLDER [TASK ...].

It is set beside the same learner without the towers' least penalty, and logistic regression on the votes. Each
figure is the mean of three draws of the rows. The features are encoded as for the whole task.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from ablation import Variant, score
from projects import Task, load, print_heading, print_row

TASKS = ["bank-rules", "adult-rules", "electricity-rules", "bank-class", "bank-instance"]
TASKS += ["mnist-class", "mnist-instance", "svhn-class", "svhn-instance"]
SIZES = (500, 1500)
DRAWS = (1, 2, 3)
VARIANTS = (Variant(), Variant({"nn.defaults.MIN_TOWER_PENALTY": 0}))


def drawn(task: Task, size: int, seed: int) -> Task:
    rows = np.random.default_rng(seed).choice(len(task.votes), size, replace=False)
    return replace(task, features=task.features[rows], votes=task.votes[rows], truth=task.truth[rows], seed=seed)


def regression_on_votes(task: Task) -> float:
    """Each vote is one example."""
    rows, sources = np.nonzero(task.votes >= 0)
    model = LogisticRegression(max_iter=1000).fit(task.features.dense[rows], task.votes[rows, sources])
    return task.auc(model.decision_function(task.test.dense))


def mean_scores(task: Task, size: int) -> np.ndarray:
    days = [drawn(task, size, seed) for seed in DRAWS]
    scores = [[*(score(day, variant) for variant in VARIANTS), regression_on_votes(day)] for day in days]
    return np.mean(scores, axis=0)


def main(folder: Path, names: list[str]) -> None:
    print_heading("Task", *(title for size in SIZES for title in (f"{size:,} rows: ours", "Without", "Regression")))
    table = []
    for name in names:
        task = load(folder / name)
        table.append(np.concatenate([mean_scores(task, size) for size in SIZES]))
        print_row(name, *(f"{value:.1f}" for value in table[-1]))
    print_row("Mean", *(f"{value:.1f}" for value in np.mean(table, axis=0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or TASKS)
