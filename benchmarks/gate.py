"""How often the gate promotes, on simulated pairs of models whose true AUCs are known: gate.py.

The deployed model's AUC is 0.80 and 30% of rows are positive. Scores are normal, and the two models' noise has a
correlation of 0.9, as for models trained a day apart, or 0.5. The gate has its default settings.
"""

import numpy as np
from scipy.stats import norm

from labelmill.config.schema import Gate
from labelmill.metrics.auc import auc, interval
from labelmill.steps.gate.decision import compare
from labelmill.store.evaluation import Evaluation
from projects import print_heading, print_row

TRIALS = 200
LEADS = (-0.02, 0.0, 0.02)


def promotes(rows: int, lead: float, correlation: float, random: np.random.Generator) -> bool:
    labels = (random.random(rows) < 0.3).astype(int)
    noise = random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], rows).T
    ours, theirs = noise + 2**0.5 * norm.ppf([[0.8 + lead], [0.8]]) * labels
    aucs = {"student": auc(labels, ours), "deployed": auc(labels, theirs)}
    if aucs["student"] < aucs["deployed"]:  # the gate keeps the deployed model whatever the interval
        return False
    difference = interval(labels, ours, np.arange(rows), theirs)
    figures = {"rows": rows, "positives": labels.sum(), "auc": aucs, "difference": difference, "failures": {}}
    return compare(Evaluation(candidate="", deployed_version="1", metric="gold_auc", **figures), Gate(), "2").promote


def main() -> None:
    random = np.random.default_rng(0)
    print_heading("Gold rows", "Correlation", *(f"Promoted at {lead:+.2f}, %" for lead in LEADS))
    for rows in (100, 500, 2000):
        for correlation in (0.9, 0.5):
            rates = [np.mean([promotes(rows, lead, correlation, random) for _ in range(TRIALS)]) for lead in LEADS]
            print_row(rows, correlation, *(100 * rate for rate in rates))


if __name__ == "__main__":
    main()
