"""The test score of each method with no gold: quality.py FOLDER [FOLDER ...], one folder of projects for each seed."""

import sys
from pathlib import Path

import numpy as np

from labelmill_models import CVL, SDM, Student, Vote
from projects import TASKS, Task, load, print_heading, print_row


def measure(task: Task) -> list[float]:
    teacher = task.fit(SDM(seed=task.seed))
    student = task.fit(Student(teacher, seed=task.seed))
    cvl = task.fit(CVL(seed=task.seed))
    vote = task.fit(Vote(seed=task.seed))
    scores = [task.score(model) for model in (student, teacher, cvl, vote)]
    return [*scores, 100 * student.n_parameters_ / teacher.n_parameters_]


def main(folders: list[str]) -> None:
    print_heading("Task", "Student", "SDM", "CVL", "Vote", "Student's parameters, % of SDM's")
    means = []
    for name in TASKS:
        means.append(np.mean([measure(load(Path(folder) / name)) for folder in folders], axis=0))
        print_row(name, *means[-1])
    print_row("mean", *np.mean(means, axis=0))


if __name__ == "__main__":
    main(sys.argv[1:])
