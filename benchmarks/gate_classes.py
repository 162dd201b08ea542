"""How often the gate promotes with many classes, on simulated pairs of models: gate_classes.py.

The deployed model's true AUC is 0.80 for each class. Scores are normal, and the two models' noise has a correlation of
0.9. The k-th class's share goes as 1 / k, or as 1 / k^3 where some classes are to have hardly any gold.
"""

import numpy as np
from scipy.stats import norm

from labelmill.config.schema import Gate
from labelmill.metrics.auc import auc, interval, judged_classes
from labelmill.steps.gate.classes import is_enough_gold
from labelmill.steps.gate.decision import compare
from labelmill.store.classes import ClassMap
from labelmill.store.evaluation import MIN_GOLD, Evaluation
from labelmill.store.matching import Matching
from projects import print_heading, print_row

TRIALS = 400
LEADS = (-0.02, 0.0, 0.02)
CORRELATION = 0.9
CASES = [(4, 1, 100), (4, 1, 500), (6, 3, 200), (6, 3, 2000), (20, 1, 500), (100, 1, 1000)]  # classes, skew, rows


def trial(classes: int, skew: int, rows: int, lead: float, random: np.random.Generator) -> tuple[int, bool]:
    """How many classes gold judges, and whether it promotes the candidate."""
    shares = np.arange(1.0, classes + 1) ** -skew
    labels = random.choice(classes, rows, p=shares / shares.sum())
    keys = np.arange(rows)
    names = list(map(str, range(classes)))
    if not is_enough_gold(labels, keys, Matching(names, ClassMap(names=names))):
        return 0, False
    first, second = random.normal(size=(2, rows, classes))
    signal = 2**0.5 * np.eye(classes)[labels]
    theirs = first + norm.ppf(0.8) * signal
    ours = CORRELATION * first + (1 - CORRELATION**2) ** 0.5 * second + norm.ppf(0.8 + lead) * signal
    judged = judged_classes(labels, keys, MIN_GOLD)
    evaluation = Evaluation(
        candidate="",
        deployed_version="1",
        metric="gold_auc",
        rows=rows,
        positives=0,
        auc={"student": auc(labels, ours, judged), "deployed": auc(labels, theirs, judged)},
        difference=interval(labels, ours, keys, theirs, classes=judged),
        failures={},
    )
    return len(judged), compare(evaluation, Gate(), "2").promote


def main() -> None:
    random = np.random.default_rng(0)
    print_heading("Classes", "Skew", "Gold rows", "Judged", *(f"Promoted at {lead:+.2f}, %" for lead in LEADS))
    for case in CASES:
        means = np.array([[trial(*case, lead, random) for _ in range(TRIALS)] for lead in LEADS]).mean(axis=1)
        print_row(*case, means[:, 0].mean(), *(100 * means[:, 1]))


if __name__ == "__main__":
    main()
