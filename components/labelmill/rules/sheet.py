"""The rows that rules are tried on, with every source's votes."""

from dataclasses import dataclass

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
