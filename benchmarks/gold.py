"""What tuning gold adds: gold.py FOLDER [FOLDER ...], one folder of projects for each seed.

Each cell is the student's test score with that many gold rows. In brackets is the better, on the test set, of
logistic regression and gradient boosting trained on that gold alone.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from labelmill_models import Student
from projects import TASKS, Task, load, print_heading, print_row

SIZES = (50, 200, 1000)


def every_class(task: Task, model: Any, x: Any) -> np.ndarray:
    probabilities = np.zeros((x.shape[0], task.classes))
    probabilities[:, model.classes_] = model.predict_proba(x)
    return probabilities


def gold_alone(task: Task, rows: np.ndarray) -> float:
    if len(set(task.truth[rows])) < 2:
        return 50.0
    train = task.features[rows]
    test = task.test
    linear = LogisticRegression(max_iter=1000).fit(sp.hstack([train.dense, train.bag]), task.truth[rows])
    scores = [task.measure(every_class(task, linear, sp.hstack([test.dense, test.bag])))]
    if train.dense_width:
        trees = HistGradientBoostingClassifier(max_bins=63, random_state=0).fit(train.dense, task.truth[rows])
        scores.append(task.measure(every_class(task, trees, test.dense)))
    return max(scores)


def measure(task: Task) -> list[float]:
    order = np.random.default_rng(task.seed).permutation(len(task.truth))
    scores = [task.score(task.fit(Student(seed=task.seed)))]
    for size in SIZES:
        gold = np.full(len(order), -1)
        gold[order[:size]] = task.truth[order[:size]]
        model = task.fit(Student(seed=task.seed), gold)
        scores += [task.score(model), gold_alone(task, order[:size])]
    return scores


def main(folders: list[str]) -> None:
    def show(name: str, scores: np.ndarray) -> None:
        print_row(name, scores[0], *(f"{ours:.1f} ({alone:.1f})" for ours, alone in scores[1:].reshape(-1, 2)))

    print_heading("Task", "No gold", *map(str, SIZES))
    means = []
    for name in TASKS:
        means.append(np.mean([measure(load(Path(folder) / name)) for folder in folders], axis=0))
        show(name, means[-1])
    show("mean", np.mean(means, axis=0))


if __name__ == "__main__":
    main(sys.argv[1:])
