"""Runs every day of a project in order, then scores its test rows: replay.py PROJECT."""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow.csv
from sklearn.metrics import roc_auc_score

import labelmill


def main(project: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch) / "project", ignore=shutil.ignore_patterns(".labelmill"))
        config, statuses = labelmill.load_config(copy / "labelmill.yaml"), Counter[str]()
        for day in sorted((copy / "data").iterdir()):
            outcome = labelmill.run(config, day.name)
            statuses[outcome.status] += 1
            print(day.name, outcome.status, outcome.reason, flush=True)
        labelmill.predict(config, copy / "test.parquet", copy / "scores.csv")
        scores, answers = (pyarrow.csv.read_csv(copy / name) for name in ("scores.csv", "answers.csv"))
        print(dict(statuses), f"final test AUC {roc_auc_score(answers['label'], scores['score']):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
