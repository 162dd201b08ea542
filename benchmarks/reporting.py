"""The report's flags, the denoised labels and the queue, against the truth: reporting.py FOLDER.

A flag of "useless" or "backwards" is false if the rule's accuracy on the true labels is more than three standard
errors above chance, and closes over a tenth of the gap from chance to 1. The queue's column is SDM's test
AUC with 200 gold rows from the queue; "random" has 200 random ones.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import labelmill
from labelmill.labels.denoising import Denoiser, label_tables
from labelmill.labels.queue import most_informative
from labelmill.metrics.majority import plain_vote
from labelmill.store.reported import REPORT
from labelmill_models import SDM
from projects import DATE, TWO_CLASS, labels_of, load, print_heading, print_row

QUEUED = 200


def is_sound(votes: np.ndarray, truth: np.ndarray) -> bool:
    cast = votes >= 0
    chance = np.where(votes[cast] == 1, truth.mean(), 1 - truth.mean()).mean()
    lift = (votes == truth)[cast].mean() - chance
    return lift > max(3 * (chance * (1 - chance) / cast.sum()) ** 0.5, 0.1 * (1 - chance))


def judge(project: Path) -> tuple[list[object], np.ndarray]:
    """The figures, and the model's score for each training row."""
    with tempfile.TemporaryDirectory() as store:
        config = labelmill.load_config(shutil.copytree(project, Path(store) / "project") / "labelmill.yaml")
        quick = {
            "train": config.train.model_copy(update={"baselines": []}),
            "validation": config.validation.model_copy(update={"tfdv": "skip"}),
        }
        config = config.model_copy(update=quick)
        labelmill.run(config, DATE)
        denoiser = Denoiser(config)
        rules = REPORT.require(config, denoiser.date).result.rules
        labels = pa.concat_tables(label_tables(denoiser, "id"))
        votes, truth = (
            denoiser.window.rows.votes([rule.name for rule in rules]),
            labels_of(project / "truth.csv", labels["id"], []),
        )
        flagged = [j for j, rule in enumerate(rules) if any(f.kind in ("useless", "backwards") for f in rule.flags)]
        errors = [
            abs(r.estimated_accuracy - (v == truth)[v >= 0].mean())
            for r, v in zip(rules, votes.T, strict=True)
            if r.votes >= 30 and r.estimated_accuracy is not None
        ]
        majority = plain_vote(votes, "ignore")
        figures = [
            len(rules),
            len(flagged),
            sum(is_sound(votes[:, j], truth) for j in flagged),
            100 * np.mean(errors),
            100 * (np.where(majority < 0, truth.mean() > 0.5, majority) == truth).mean(),
            100 * (labels["label"].to_numpy() == truth).mean(),
        ]
        trained = pc.is_in(labels["id"], denoiser.window.training.ids().combine_chunks())
        return figures, labels["score"].filter(trained).to_numpy()


def main(folder: Path) -> None:
    print_heading(
        "Task",
        "Rules",
        "Flagged",
        "Falsely",
        "Error of estimated accuracy",
        "Vote's accuracy",
        "Labels'",
        "Random",
        "Queue",
    )
    for name in TWO_CLASS:
        (figures, scores), task, random = judge(folder / name), load(folder / name), np.random.default_rng(0)
        for rows in (random.permutation(len(scores))[:QUEUED], most_informative(scores, QUEUED, random)):
            gold = np.full(len(scores), -1)
            gold[rows] = task.truth[rows]
            figures.append(task.score(SDM(seed=task.seed).fit(task.features, task.votes, gold)))
        print_row(name, *figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
