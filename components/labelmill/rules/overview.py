"""The table of sources that `labelmill rules` shows, and its totals."""

import datetime as dt
from typing import Literal

import numpy as np
from pydantic import BaseModel

from labelmill.config.classes import listed
from labelmill.rules.figures import add_accuracy, describe
from labelmill.rules.sheet import Sheet
from labelmill.store.labels import Purpose


class Change(BaseModel):
    """How a source differs from the last look. If its status is `data`, the rule is as it was."""

    status: Literal["new", "edited", "data"]
    same_data: bool = True  # if not, an edit may not be the only cause
    gained: int | None = None  # rows; these three are None where the rows are not those of the last look
    lost: int | None = None
    switched: int | None = None  # to another class
    date_then: dt.date | None = None
    coverage_then: float | None = None
    gold_votes_then: int | None = None
    gold_accuracy_then: float | None = None


class SourceFigures(BaseModel):
    origin: Literal["config", "file"]
    classes: list[str]  # those that it votes for
    votes: int
    coverage: float
    overlaps: float
    conflicts: float
    gold_votes: int
    gold_accuracy: float | None
    gold_low: float | None
    gold_high: float | None
    change: Change | None = None


class ClassFigures(BaseModel):
    sources: int  # that vote for it
    rows: int  # with a vote for it
    coverage: float


class GoldCounts(BaseModel):
    used: int
    from_earlier_days: int  # of those
    held_back: int  # for the gate


class Scope(BaseModel):
    """Which rows were looked at, and what went wrong on the way."""

    date: dt.date | None
    origin: str
    rows: int
    gold: GoldCounts
    faults: list[str]
    notes: list[str]


class Overview(Scope):
    rules: dict[str, SourceFigures]
    covered: float
    uncovered_rows: int
    classes: dict[str, ClassFigures]
    classes_without_votes: list[str]
    run_needs: list[str]
    first_look: bool = True
    removed: list[str] = []


def overview_of(sheet: Sheet, unvoted_is_negative: bool = False) -> Overview:
    """`unvoted_is_negative` is for `data.unvoted`, under which a row with no votes is of the first class."""
    rows = len(sheet.ids)
    sources = source_figures(sheet)
    uncovered = int((sheet.votes < 0).all(axis=1).sum())
    classes = {}
    for place, name in enumerate(sheet.class_names):
        is_for = sheet.votes == place
        voted = int(is_for.any(axis=1).sum())
        classes[name] = ClassFigures(sources=int(is_for.any(axis=0).sum()), rows=voted, coverage=voted / rows)
    implied = sheet.class_names[0] if unvoted_is_negative and uncovered else None
    lacking = [name for name, figures in classes.items() if not figures.rows and name != implied]
    return Overview(
        **dict(scope_of(sheet)),
        rules=sources,
        covered=1 - uncovered / rows,
        uncovered_rows=uncovered,
        classes=classes,
        classes_without_votes=lacking,
        run_needs=_run_needs(sheet, lacking, has_votes=uncovered < rows),
    )


def scope_of(sheet: Sheet) -> Scope:
    earlier = int(sheet.earlier.has_open_gold.sum()) if sheet.earlier else 0
    gold = GoldCounts(
        used=int(sheet.has_open_gold.sum()) + earlier,
        from_earlier_days=earlier,
        held_back=sum(int(((part.gold >= 0) & part.for_the_gate).sum()) for part in sheet.with_earlier),
    )
    return Scope(
        date=sheet.date, origin=sheet.origin, rows=len(sheet.ids), gold=gold, faults=sheet.faults, notes=sheet.notes
    )


def source_figures(sheet: Sheet) -> dict[str, SourceFigures]:
    """Accuracy leaves out the gate's gold: a rule that is tuned by a figure has seen the labels behind it."""
    rules = describe(sheet.sources, sheet.votes)
    parts = sheet.with_earlier
    add_accuracy(
        rules,
        np.concatenate([part.votes[part.has_open_gold] for part in parts]),
        np.concatenate([part.gold[part.has_open_gold] for part in parts]),
        np.concatenate([_purposes(part)[part.has_open_gold] for part in parts]),
        sheet.classes,
    )
    return {
        rule.name: SourceFigures(
            origin="config" if rule.name in sheet.definitions else "file",
            classes=[sheet.class_names[place] for place in rule.polarity or _declared_vote(sheet, rule.name)],
            **rule.model_dump(include=set(SourceFigures.model_fields)),
        )
        for rule in rules
    }


def _declared_vote(sheet: Sheet, name: str) -> list[int]:
    definition = sheet.definitions.get(name)
    return [] if definition is None or definition.vote is None else [definition.vote]


def _purposes(sheet: Sheet) -> np.ndarray:
    return np.full(len(sheet.gold), Purpose.SAMPLE.value, object) if sheet.purposes is None else sheet.purposes


def _run_needs(sheet: Sheet, lacking: list[str], has_votes: bool) -> list[str]:
    needs = [f"the votes in {table}" for table in sheet.awaited]
    if sheet.faults:
        needs.append("every rule to work")
    if not has_votes:
        needs.append("votes for at least two classes, and there are none yet")
    elif len(sheet.class_names) - len(lacking) < 2:
        needs.append(f"votes for a second class. None has any among: {listed(lacking)}")
    return needs
