"""The paper preset on the simulated tasks, and the paper's ablations: sdm_paper.py FOLDER [FOLDER ...].

Table 1 is averaged over the folders, one for each seed. The ablations use the first folder.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelmill_models import SDM, paper
from labelmill_models.cognition import reliability
from labelmill_models.loop import Hooks
from labelmill_models.network import Network, predict
from projects import SIMULATED, Task, load, print_heading, print_row


def ablations(task: Task) -> list[float]:
    def auc(network: Network) -> float:
        return task.auc(predict(network, task.test)[:, :, 0].mean(axis=1))

    features, labels, hooks = task.features, paper.labels_of(task.votes), Hooks()
    naive, _ = paper.fit_towers(features, labels, task.seed, hooks, alpha=0)
    filtered, _ = paper.fit_towers(
        features, labels, task.seed, hooks, settings=replace(paper.SETTINGS, temperature=None)
    )
    teacher, cognition = paper.fit_towers(features, labels, task.seed, hooks)
    weights = reliability(cognition.memory["small"], cognition.memory["quality"])
    students = [
        paper.fit_student(features, labels, teacher, chances, task.seed, hooks, beta)
        for chances, beta in [(np.ones_like(weights), 0), (weights, 0), (weights, 1)]
    ]
    return [auc(network) for network in (naive, filtered, teacher, *students)]


def main(folders: list[str]) -> None:
    print_heading("Task", "Preset", "Towers: naive", "+ M", "+ q", "Student: naive", "+ W", "+ distillation")
    for name in SIMULATED:
        first, *others = (load(Path(folder) / name) for folder in folders)
        aucs = ablations(first)
        rest = [task.score(SDM("paper", seed=task.seed).fit(task.features, task.votes)) for task in others]
        print_row(name, np.mean([aucs[2], *rest]), *aucs)


if __name__ == "__main__":
    main(sys.argv[1:])
