"""WRENCH's text and relation classification sets (Zhang et al. 2021)."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rebuilding.project import ABSTAIN, Project, RebuildError

PUBLISHED = "https://huggingface.co/datasets/jieyuz2/WRENCH"
MEASURED = ["youtube", "sms", "trec", "semeval"]
NAMESAKES = ["agnews", "cdr", "imdb", "yelp"]  # the benchmarks have other rows and votes under these names
# Their test files are small, and in the copy that we measured, SMS's validation votes belong to other rows.
TESTED_ON_VALID = ["youtube", "sms"]


class NotTextError(RebuildError):
    """The folder holds one of WRENCH's other kinds of data set."""


class Row(NamedTuple):
    text: str
    label: int
    votes: list[int]


def find_folders(downloads: Path) -> dict[str, Path]:
    """Each data set's folder by its name. Of two with one name, the nearer to `downloads` is taken."""
    folders: dict[str, Path] = {}
    for path in sorted(downloads.resolve().rglob("train.json"), key=lambda path: (len(path.parts), path)):
        folders.setdefault(path.parent.name.lower(), path.parent)
    return folders


def build(name: str, folder: Path) -> Project:
    train = _read_rows(folder / "train.json")
    valid = _read_rows(folder / "valid.json")
    test = _read_rows(folder / "test.json")
    names = _read_names(folder / "label.json")
    if name in TESTED_ON_VALID:
        test = valid + test
        rule_name = "rule{}"
    else:
        train = train + valid
        rule_name = "r{:03}"

    trained_on = {row.text for row in train}
    unseen = [row for row in test if row.text not in trained_on]
    notes = [f"read from {folder}"]
    if len(unseen) < len(test):
        notes.append(f"left out {len(test) - len(unseen)} test rows whose text is also a training row's")
    if unlabelled := sum(row.label == ABSTAIN for row in train):
        notes.append(f"{unlabelled} training rows have no true label")
    if name in NAMESAKES:
        notes.append(f"not the rows and votes of the {name} task in docs/benchmarks.md")

    # Two classes keep WRENCH's order, in which the second is positive.
    classes = sorted(names.values()) if len(names) > 2 else []
    positions = {number: classes.index(label) if classes else number for number, label in names.items()}
    or_abstain = positions | {ABSTAIN: ABSTAIN}
    if len({len(row.votes) for row in train}) > 1:
        raise RebuildError(f"the rows in {folder} differ in their number of weak_labels. Get it again: {PUBLISHED}")
    try:
        votes = [[or_abstain[vote] for vote in row.votes] for row in train]
        truth = [or_abstain[row.label] for row in train]
        answers = [positions[row.label] for row in unseen]
    except KeyError as error:
        raise RebuildError(f"{folder} has a label or vote of {error}, which its label.json does not name.") from None
    return Project(
        features=pd.DataFrame({"text": [row.text for row in train]}),
        votes=pd.DataFrame(votes).rename(columns=rule_name.format),
        truth=np.array(truth),
        test=pd.DataFrame({"text": [row.text for row in unseen]}),
        answers=np.array(answers),
        classes=classes,
        notes=notes,
    )


def with_entities_marked(data: dict[str, Any]) -> str:
    """A row's text. A relation set gives its two entities as spans of characters, and these get marks around them."""
    marks = []
    for number in (1, 2):
        if f"span{number}" in data:
            start, end = data[f"span{number}"]
            marks += [(start, f"[E{number}] "), (end, f" [/E{number}]")]
    text = data["text"]
    for position, mark in sorted(marks, reverse=True):  # from the end, so that the other positions hold
        text = text[:position] + mark + text[position:]
    return text


def _read_rows(path: Path) -> list[Row]:
    entries = _read_json(path).values()
    try:
        if not all(isinstance(entry["data"].get("text"), str) for entry in entries):
            raise NotTextError(f"{path.parent} is not a classification set with a text in each row.")
        return [Row(with_entities_marked(entry["data"]), entry["label"], entry["weak_labels"]) for entry in entries]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise RebuildError(f"each row of {path} must have data, label and weak_labels, as at {PUBLISHED}") from None


def _read_names(path: Path) -> dict[int, str]:
    names = _read_json(path)
    if set(names) != {str(number) for number in range(len(names))}:
        raise RebuildError(f"{path} must map the numbers from 0 up to the classes' names, as at {PUBLISHED}")
    return {int(number): str(name) for number, name in names.items()}


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise RebuildError(f"{path} is missing. It is published at {PUBLISHED}") from None
    except ValueError as error:
        raise RebuildError(f"{path} is not JSON ({error}). Get it again: {PUBLISHED}") from None
    if not isinstance(content, dict) or not content:
        raise RebuildError(f"{path} must hold one JSON object that is not empty, as at {PUBLISHED}")
    return content
