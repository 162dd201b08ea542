"""What a report keeps of each rule, for later days' trends."""

from typing import Literal

from pydantic import BaseModel


class Flag(BaseModel):
    kind: Literal["useless", "backwards", "duplicate", "gone silent", "suddenly firing"]
    why: str


class Rule(BaseModel):
    name: str
    polarity: list[int]
    votes: int
    coverage: float
    overlaps: float
    conflicts: float
    weight: float | None = None
    estimated_accuracy: float | None = None
    gold_votes: int = 0
    gold_accuracy: float | None = None
    gold_low: float | None = None
    gold_high: float | None = None
    gold_chance: float | None = None  # the accuracy that the same votes would have on random rows
    flags: list[Flag] = []
