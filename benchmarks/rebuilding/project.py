"""A task in memory, and how it is written in the layout that projects.py loads."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

DATE = "2026-01-01"
ABSTAIN = -1


class RebuildError(Exception):
    """A file or a package that a task needs is missing or unfit. The message says what to do."""


@dataclass(frozen=True, kw_only=True)
class Project:
    """Votes and labels are classes' positions."""

    features: pd.DataFrame
    votes: pd.DataFrame
    truth: np.ndarray
    test: pd.DataFrame
    answers: np.ndarray
    classes: list[str] = field(default_factory=list)  # empty for two classes
    notes: list[str] = field(default_factory=list)  # what the user should know, such as rows left out


def write(project: Project, folder: Path, seed: int) -> None:
    day = folder / "data" / DATE
    day.mkdir(parents=True, exist_ok=True)
    _numbered(project.features, "r").to_parquet(day / "features.parquet", index=False)
    _numbered(project.test, "t").to_parquet(folder / "test.parquet", index=False)
    _write_labels(project.votes, "r", project.classes, day / "votes.csv")
    _write_labels(pd.DataFrame({"label": project.truth}), "r", project.classes, folder / "truth.csv")
    _write_labels(pd.DataFrame({"label": project.answers}), "t", project.classes, folder / "answers.csv")

    data = {"id": "id", "features": "data/{date}/features.parquet", "votes": "data/{date}/votes.csv"}
    config = {"name": folder.name, "seed": seed, "data": data}
    if project.classes:
        data["classes"] = project.classes
    if "text" in project.features:
        config["columns"] = {"text": ["text"]}
    (folder / "labelmill.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def _numbered(table: pd.DataFrame, prefix: str) -> pd.DataFrame:
    ids = pd.Index([f"{prefix}{row}" for row in range(len(table))], name="id")
    return table.set_axis(ids).copy().reset_index()  # the copy joins the columns into blocks


def _write_labels(labels: pd.DataFrame, prefix: str, classes: list[str], path: Path) -> None:
    """Named classes are written by name, and an abstain is then a blank."""
    if classes:
        names = dict(enumerate(classes))
        labels = labels.apply(lambda column: column.map(names))
    _numbered(labels, prefix).to_csv(path, index=False)
