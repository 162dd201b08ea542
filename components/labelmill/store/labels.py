"""Gold labels as arrays, and how they find their rows."""

import datetime as dt
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.store.day import Day
from labelmill.store.keys import positions
from labelmill.store.rows import Rows

NO_DATE = np.datetime64("NaT", "D")


class Purpose(StrEnum):
    """How a label's row was chosen."""

    SAMPLE = "sample"  # by the user
    ONE_CLASS = "one class"  # likewise, in a file of confirmed cases of one class
    TUNING = "tuning"
    GATE = "gate"
    REVIEW = "review"  # for the gate, to settle a needs_review
    RULE = "rule: "  # with the name of the rule that voted on it


@dataclass(frozen=True)
class Labels:
    """Arrays of one length, with an entry for each label."""

    key: np.ndarray
    label: np.ndarray
    date: np.ndarray  # of the labelled row; NaT stands for the id's latest row, until the label is matched
    purpose: np.ndarray
    arrived: np.ndarray

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, which: np.ndarray) -> "Labels":
        return Labels(**{field.name: getattr(self, field.name)[which] for field in fields(self)})

    @classmethod
    def of(cls, arrivals: dict[dt.date, pa.Table]) -> "Labels":
        """From the ledger's tables, by the date on which each arrived."""

        def column(name: str, dtype: object) -> np.ndarray:
            parts = [table[name].to_numpy() for table in arrivals.values()]
            return np.concatenate([np.empty(0, dtype), *parts])  # type: ignore[call-overload]

        return cls(
            key=column("key", np.uint64),
            label=column("label", np.int8),
            date=column("date", NO_DATE.dtype),
            purpose=column("purpose", object),
            arrived=np.repeat(np.array(list(arrivals), NO_DATE.dtype), [len(table) for table in arrivals.values()]),
        )

    @property
    def for_a_rule(self) -> np.ndarray:
        """Which were chosen by a rule's vote. They would bias training and the gate."""
        return np.array([purpose.startswith(Purpose.RULE) for purpose in self.purpose], bool)

    def matched(self, days: list[Day]) -> "Labels":
        """The labels with their rows' dates, or NaT where none of `days` has the row."""
        found = np.full(len(self), NO_DATE)
        for day in sorted(days, key=lambda day: day.date, reverse=True):
            date = np.datetime64(day.date)
            undated = np.isnat(self.date) & (self.arrived >= date)
            pending = np.flatnonzero(np.isnat(found) & (undated | (self.date == date)))
            if len(pending):
                found[pending[positions(self.key[pending], day.keys) >= 0]] = date
        return replace(self, date=found)

    def latest_of_each_row(self) -> "Labels":
        """Of matched labels in the order of their arrival, the last for each row, in the rows' order."""
        ordered = self[np.lexsort((self.key, self.date))]
        is_last = np.ones(len(ordered), bool)
        is_last[:-1] = (ordered.key[:-1] != ordered.key[1:]) | (ordered.date[:-1] != ordered.date[1:])
        return ordered[is_last]

    def rows(self, days: list[Day]) -> Rows:
        """The rows of matched labels that are in the rows' order. `days` holds their days, oldest first."""
        parts = []
        for day in days:
            keys = self.key[self.date == np.datetime64(day.date)]
            if len(keys):
                parts.append((day, positions(keys, day.keys)))
        return Rows(parts or [(days[-1], np.empty(0, int))], self.label)

    def save(self, path: Path) -> None:
        pq.write_table(pa.table({field.name: getattr(self, field.name) for field in fields(self)}), path)

    @classmethod
    def load(cls, path: Path) -> "Labels":
        table = pq.ParquetFile(path).read()
        return cls(**{name: table[name].to_numpy() for name in table.column_names})
