"""The paper preset on the simulated tasks, and the paper's ablations: sdm_paper.py FOLDER [FOLDER ...].

Table 1 is averaged over the folders, one for each seed. The ablations use the first folder.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelmill_models import SDM
from labelmill_models.nn.network import predict
from labelmill_models.sdm.cognition import reliability
from labelmill_models.sdm.paper import COGNITION, Paper
from labelmill_models.sdm.preset import Run, Teacher
from projects import SIMULATED, Task, load, print_heading, print_row


def ablations(task: Task) -> list[float]:
    """Test AUC for Table 2's three teachers, and then Table 3's three students."""
    run = Run(seed=task.seed)
    no_gold = np.full(len(task.votes), -1)
    presets = [Paper(alpha=0), Paper(cognition=replace(COGNITION, temperature=None)), Paper()]
    fits = [preset.fit_teacher(task.features, task.votes, no_gold, "ignore", run) for preset in presets]

    full = fits[-1]
    teacher = Teacher(
        model=full.model,
        reliability=reliability(full.averages.small, full.averages.quality),
        tower_quality=full.averages.quality,
        vote_weights=full.vote_weights,
        tower=full.tower,
        unvoted="ignore",
    )
    uniform = replace(teacher, reliability=np.ones_like(teacher.reliability))
    students = [
        Paper(beta=0).fit_student(task.features, task.votes, uniform, run),
        Paper(beta=0).fit_student(task.features, task.votes, teacher, run),
        Paper().fit_student(task.features, task.votes, teacher, run),
    ]
    models = [fit.model for fit in fits] + students
    return [task.auc(predict(model, task.test)[:, 0]) for model in models]


def main(folders: list[str]) -> None:
    print_heading("Task", "Preset", "Towers: naive", "+ M", "+ q", "Student: naive", "+ W", "+ distillation")
    for name in SIMULATED:
        first, *others = [load(Path(folder) / name) for folder in folders]
        aucs = ablations(first)
        rest = [task.score(SDM("paper", seed=task.seed).fit(task.features, task.votes)) for task in others]
        print_row(name, np.mean([aucs[2], *rest]), *aucs)


if __name__ == "__main__":
    main(sys.argv[1:])
