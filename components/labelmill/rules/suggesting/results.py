"""What `labelmill suggest` finds. Every figure is from the rule as it is written, applied to all the day's rows."""

import datetime as dt

from pydantic import BaseModel

from labelmill.config.rules import Rule
from labelmill.rules.views import Row


class Suggestion(BaseModel):
    line: str  # an item of the YAML list under `rules:`
    rule: Rule  # as that line is read
    column: str  # the one that it reads
    vote: str  # the class's name
    coverage: float  # a share of the day's rows
    rows: int
    new_rows: int  # that no rule covers now
    voted_rows: int  # that have a plain vote
    agreeing: int  # of those, the rows whose plain vote is this class
    gold_rows: int  # that have tuning gold, on this day or an earlier one
    gold_right: int
    evidence: str
    examples: list[Row]


class Lead(BaseModel):
    """A term that is common in the uncovered rows, and whose class the votes do not tell."""

    column: str
    term: str


class Suggestions(BaseModel):
    date: dt.date | None
    rows: int
    uncovered: int
    gold_rows: int  # the tuning gold that was used
    suggestions: list[Suggestion] = []
    leads: list[Lead] = []
    notes: list[str] = []
