"""The rows that suggestions are learnt from. The gate's gold does not get past this module."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelmill.rules.sheet import Sheet
from labelmill_serving.columns import as_strings

MOST_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class Sample:
    ids: pa.Array
    table: pa.Table  # printed, since a column's type may differ by day
    votes: np.ndarray  # (rows, sources)
    gold: np.ndarray  # (rows,): the tuning gold, or -1


def search_sample(sheet: Sheet, names: Sequence[str]) -> Sample:
    """Some of the day's rows, and all that have tuning gold, those of earlier days too."""
    drawn = np.zeros(len(sheet.gold), bool)
    drawn[np.random.default_rng(0).permutation(len(drawn))[:MOST_ROWS]] = True
    earlier = [(part, part.has_open_gold) for part in sheet.with_earlier[1:]]
    return _joined([(sheet, drawn | sheet.has_open_gold), *earlier], names)


def gold_sample(sheet: Sheet, names: Sequence[str]) -> Sample:
    """The rows that have tuning gold."""
    return _joined([(part, part.has_open_gold) for part in sheet.with_earlier], names)


def _joined(parts: Sequence[tuple[Sheet, np.ndarray]], names: Sequence[str]) -> Sample:
    def printed(sheet: Sheet, kept: np.ndarray, name: str) -> pa.Array:
        return as_strings(sheet.table[name].filter(kept) if name in sheet.table.column_names else pa.nulls(kept.sum()))

    return Sample(
        ids=pa.concat_arrays([as_strings(sheet.ids.filter(kept)) for sheet, kept in parts]),
        table=pa.table({name: pa.chunked_array([printed(*part, name) for part in parts]) for name in names}),
        votes=np.concatenate([sheet.votes[kept] for sheet, kept in parts]),
        gold=np.concatenate([np.where(sheet.has_open_gold, sheet.gold, -1)[kept] for sheet, kept in parts]),
    )
