"""The rows that rules are tried on, with every source's votes."""

import datetime as dt
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from labelmill_serving.columns import Kind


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

    date: dt.date | None = None  # None if the rows are the same on every day
    origin: str = ""  # the files that the rows came from, or the store
    faults: list[str] = field(default_factory=list)  # of the rules that could not be applied, and are no source here
    notes: list[str] = field(default_factory=list)  # on what was let pass, or left out
