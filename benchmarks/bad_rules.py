"""What bad rules cost the student: bad_rules.py FOLDER [FOLDER ...], one folder of projects for each seed.

It adds a useless rule, five near-copies of it, and a backwards rule, in two ways. "Random": the useless rule
votes positive on a random fifth of the rows, and the backwards rule votes against the truth on a random tenth.
"From features": the useless rule fires on one irrelevant feature, and the backwards rule mirrors the most
accurate common rule.
"""

import sys
from pathlib import Path

import numpy as np

from labelmill_models import Student
from projects import RULE_TASKS, Task, load, print_heading, print_row


def bad_votes(task: Task, from_features: bool) -> np.ndarray:
    random = np.random.default_rng(task.seed)
    rows = len(task.votes)
    fires = random.random(rows) < 0.2
    backwards = np.where(random.random(rows) < 0.1, 1 - task.truth, -1)
    if from_features:
        fires = _unrelated_feature(task)
        cast = task.votes >= 0
        accuracy = (task.votes == task.truth[:, None]).sum(axis=0) / np.maximum(cast.sum(axis=0), 0.02 * rows)
        best = task.votes[:, accuracy.argmax()]
        backwards = np.where(best >= 0, 1 - best, -1)
    copies = [fires ^ (random.random(rows) < 0.01) for _ in range(5)]
    useless = [np.where(rule, 1, -1) for rule in [fires, *copies]]
    return np.column_stack([*useless, backwards])


def _unrelated_feature(task: Task) -> np.ndarray:
    """Of the categories and tokens that 10% to 50% of rows have, the one least related to the truth."""
    bag = task.features.bag
    dense = task.features.dense
    common = np.flatnonzero(np.bincount(bag.indices, minlength=bag.shape[1]) > 0.1 * len(dense))
    present = np.hstack([dense == 1, bag[:, common].toarray() > 0])
    present = present[:, (present.mean(axis=0) > 0.1) & (present.mean(axis=0) < 0.5)]
    correlations = [np.corrcoef(column, task.truth)[0, 1] for column in present.T]
    return present[:, np.abs(correlations).argmin()]


def main(folders: list[str]) -> None:
    print_heading("Task", "Clean AUC", "Random: cost", "weight %", "From features: cost", "weight %")
    for name in [*RULE_TASKS, "yelp", "imdb", "cdr"]:
        runs = []
        for folder in folders:
            task = load(Path(folder) / name)
            clean = task.score(Student(seed=task.seed).fit(task.features, task.votes))
            runs.append([clean])
            for from_features in (False, True):
                votes = np.column_stack([task.votes, bad_votes(task, from_features)])
                model = Student(seed=task.seed).fit(task.features, votes)
                runs[-1] += [clean - task.score(model), 100 * model.source_quality_[-7:].sum()]
        print_row(name, *np.mean(runs, axis=0))


if __name__ == "__main__":
    main(sys.argv[1:])
