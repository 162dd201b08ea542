"""What each part of the default recipe earns: ablation.py FOLDER [TASK ...].

Each row takes one part away, and gives the change in the student's test score: the mean over the two-class tasks
(AUC), the mean over the many-class tasks (accuracy), and the task that loses the most.
"""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from labelmill_models import SDM, Student
from labelmill_models.sdm.agreement import Agreement, with_others
from labelmill_models.sdm.recipe import COGNITION, Recipe
from projects import TASKS, Task, load, print_heading, print_row


@dataclass
class Variant:
    patches: dict[str, Any] = field(default_factory=dict)  # by dotted name, under labelmill_models
    recipe: Recipe = field(default_factory=Recipe)


def unchanged(sample: Any, value: Any, *others: Any) -> Any:
    return value


def equal_weights(sample: Any, agreement: Any) -> np.ndarray:
    return np.ones_like(agreement.mean)


def conflict_alone(votes: np.ndarray, panel: np.ndarray, others: np.ndarray, breadth: np.ndarray) -> Agreement:
    return with_others(votes, panel, others, np.zeros_like(breadth))


def unbalanced(totals: np.ndarray, balance: float) -> np.ndarray:
    return np.ones(len(totals), np.float32)


VARIANTS = {
    "Weights from agreement": Variant({"sdm.trust._weigh": equal_weights}),
    "Evidence from like rows": Variant({"sdm.trust.LIKE_ROWS": 0}),
    "The second round": Variant({"sdm.trust.ROUNDS": 1}),
    "Doubt of narrow rules' agreement": Variant({"sdm.trust._doubt_narrow_rules": unchanged}),
    "Broad rules' lack of support": Variant({"sdm.trust.with_others": conflict_alone}),
    "The discount for systematic error": Variant({"sdm.trust._discount_systematic_error": unchanged}),
    "Class weights": Variant({"consensus._class_weights": unbalanced}),
    "The pseudo-vote": Variant({"consensus.PSEUDO_VOTE": 0}),
    "Row confidence": Variant({"consensus.HALF_CONFIDENCE": 1e-3}),
    "Centring": Variant({"sdm.calibration.CENTRING": 0}),
    "Self-training": Variant({"sdm.self_training.WARM_UP": 1}),
    "Several towers": Variant({"sdm.recipe.MAX_TOWERS": 1}),
    "The filter M (Eq. 7)": Variant(recipe=Recipe(cognition=replace(COGNITION, percentile=None))),
    "Our q, for the paper's (Eq. 9)": Variant(recipe=Recipe(cognition=replace(COGNITION, temperature=0.1))),
    "Mutual denoising (Eq. 12)": Variant(recipe=Recipe(alpha=0)),
    "Selective distillation (Eq. 14)": Variant(recipe=Recipe(beta=0)),
}


@contextlib.contextmanager
def patched(patches: dict[str, Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, value in patches.items():
            stack.enter_context(mock.patch(f"labelmill_models.{name}", value))
        yield


def score(task: Task, variant: Variant) -> float:
    with patched(variant.patches):
        teacher = SDM(variant.recipe, seed=task.seed)
        return task.score(task.fit(Student(teacher, seed=task.seed)))


def report(tasks: dict[str, Task], variants: dict[str, Variant]) -> None:
    names = list(tasks)
    many = np.array([task.classes > 2 for task in tasks.values()])
    whole = np.array([score(task, Variant()) for task in tasks.values()])
    print_heading("Without", "Two classes", "Many classes", "Loses the most", "Gains the most")
    for part, variant in variants.items():
        change = np.array([score(task, variant) for task in tasks.values()]) - whole
        means = [f"{change[group].mean():+.2f}" if group.any() else "" for group in (~many, many)]
        ends = [f"{names[place]} {change[place]:+.1f}" for place in (change.argmin(), change.argmax())]
        print_row(part, *means, *ends)


if __name__ == "__main__":
    folder, *chosen = sys.argv[1:]
    report({name: load(Path(folder) / name) for name in chosen or TASKS}, VARIANTS)
