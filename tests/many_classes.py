"""A made-up project of four classes with awkward names, and a fifth that no rule votes for."""

import json

import pandas as pd

from synthetic import CLASSES, DAYS, Project, make_class_rows

NAMES = ["billing, tax", '<img src=x onerror="document.title=1">', "=1+1", "autre é"]
UNVOTED = "legal"
RARE = NAMES[3]  # it has hardly any gold


def rows_of(day, rows):
    tables = make_class_rows(rows, seed=day.toordinal(), prefix=f"{day:%m%d}-")
    return [table.replace(dict(zip(CLASSES, NAMES, strict=True))) for table in tables]


def write_day(project, day, rows, gold=0):
    features, votes, truth = rows_of(day, rows)
    known = pd.concat([truth[truth.label != RARE][:gold], truth[truth.label == RARE][:3]])
    project.write(day, features=features, votes=votes, **({"gold": known} if gold else {}))


def build_project(folder):
    """A weak model on a proxy, and then a good one on gold."""
    project = Project.create(
        folder / "project", data={"classes": [*NAMES, UNVOTED]}, train={"baselines": []}, report={"slices": ["amount"]}
    )
    write_day(project, DAYS[0], rows=100)
    write_day(project, DAYS[1], rows=2000, gold=600)
    (folder / "outcomes.json").write_text(json.dumps([project.run(day) for day in DAYS[:2]]))
