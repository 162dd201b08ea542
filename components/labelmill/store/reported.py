"""What the report step stores: its page, and each rule's figures for later days' trends."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.store.slots import Slot, stored_days
from labelmill_serving import InputError

PAGE = "report.html"


class Flag(BaseModel):
    kind: Literal["useless", "backwards", "duplicate", "gone silent", "suddenly firing", "inverted"]
    why: str
    needs_labels: bool = False  # only the other rules say so, and they may be the ones that are wrong


class Rule(BaseModel):
    name: str
    polarity: list[int]
    votes: int
    coverage: float  # of the day's rows
    window_coverage: float | None = None
    overlaps: float
    conflicts: float
    weight: float | None = None
    estimated_accuracy: float | None = None
    gold_votes: int = 0
    gold_accuracy: float | None = None
    gold_low: float | None = None
    gold_high: float | None = None
    gold_chance: float | None = None  # the accuracy that the same votes would have on random rows
    gold_instead: str | None = None  # of many classes, another one that most of its rows have
    flags: list[Flag] = []

    @property
    def is_disputed(self) -> bool:
        return any(flag.needs_labels for flag in self.flags)


class Reported(BaseModel):
    rules: list[Rule]
    next_steps: list[str]


REPORT = Slot("report", Reported, "report")


def latest_report(config: Config) -> Path:
    for day in reversed(stored_days(config)):
        if found := REPORT.find(config, day):
            return found.folder / PAGE
    raise InputError("there is no report yet. Run `labelmill run --date DATE` first.")
