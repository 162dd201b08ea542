"""What goes into the pipeline's steps, and what comes out."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelmill.config.schema import Columns
from labelmill.store.reported import Rule


@dataclass(frozen=True, kw_only=True)
class Task:
    """`fit`'s arguments, once they have been checked. All of it has one order of rows."""

    features: pa.Table  # only the columns to learn from
    votes: dict[str, np.ndarray]  # by rule: a class's position, or -1
    gold: np.ndarray  # likewise
    classes: list[str]
    columns: Columns
    unvoted: str
    seed: int


@dataclass(frozen=True, kw_only=True)
class Result:
    files: dict[str, bytes]  # of the exported version, by name
    rules: list[Rule]
    labels: pa.Table  # in the task's order
