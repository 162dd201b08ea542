"""The rows that rules are tried on, with every source's votes."""

import datetime as dt
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.config.classes import UNNAMED
from labelmill.config.rules import Rule
from labelmill_serving.columns import Kind


class Definition(NamedTuple):
    """What is known of a source that is one of the config's rules."""

    rule: Rule | None  # None for a Python function
    vote: int | None  # likewise
    digest: str  # changes when the rule is edited
    columns: list[str]  # those that it reads, as far as that can be told


@dataclass(frozen=True, kw_only=True)
class Sheet:
    ids: pa.Array
    table: pa.Table  # the raw values of every column but the id, the votes and the gold; ignored ones too
    kinds: dict[str, Kind]  # of those columns
    classes: list[str]  # [] if the two classes have no names
    sources: list[str]
    votes: np.ndarray  # (rows, sources): a class's position, or -1
    gold: np.ndarray  # (rows,): likewise
    for_the_gate: np.ndarray  # (rows,): whether the gate judges by this row's gold, which no view may then show

    purposes: np.ndarray | None = None  # (rows,): how each labelled row was chosen; by default, by the user
    earlier: "Sheet | None" = None  # the labelled rows of earlier days, with the same sources
    definitions: dict[str, Definition] = field(default_factory=dict)  # the other sources' votes came from files
    date: dt.date | None = None  # None if the rows are the same on every day
    dates: pa.Array | None = None  # each row's, if they are of several days
    origin: str = ""  # the files that the rows came from, or the store
    content: str = ""  # a digest of the features and the files' votes
    faults: list[str] = field(default_factory=list)  # of the rules that could not be applied, and are no source here
    awaited: list[str] = field(default_factory=list)  # the tables of votes that have not arrived
    notes: list[str] = field(default_factory=list)  # on what was let pass, or left out

    @property
    def class_names(self) -> list[str]:
        return self.classes or UNNAMED

    @property
    def with_earlier(self) -> list["Sheet"]:
        return [self, self.earlier] if self.earlier else [self]

    @property
    def has_open_gold(self) -> np.ndarray:
        """Which rows have a label that rules may be tuned by."""
        return (self.gold >= 0) & ~self.for_the_gate
