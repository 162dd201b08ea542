"""A window of days: the rows in it, their gold, and which are set aside for the gate."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from labelmill import ids
from labelmill.ingest import Day
from labelmill.kinds import typed
from labelmill.tables import by_name
from labelmill_serving.columns import Kind
from labelmill_serving.history import Metric

GATE_ROWS = 50_000
LATE_GOLD_DAYS = 90  # how far before the window a late label may reach


@dataclass(frozen=True)
class Rows:
    """Some rows of some days, with their gold (1, 0, or -1 for none)."""

    parts: list[tuple[Day, np.ndarray]]
    gold: np.ndarray

    def __len__(self) -> int:
        return len(self.gold)

    @cached_property
    def keys(self) -> np.ndarray:
        return np.concatenate([day.keys[rows] for day, rows in self.parts])

    def features(self, kinds: dict[str, Kind]) -> pa.Table:
        return pa.concat_tables(typed(day.features(list(kinds), rows), kinds) for day, rows in self.parts)

    def batches(self, kinds: dict[str, Kind]) -> Iterator[pa.Table]:
        """The same as `features`, a bounded number of rows at a time."""
        for day, rows in self.parts:
            for table in day.batches(list(kinds), rows):
                yield typed(table, kinds)

    def ids(self) -> pa.ChunkedArray:
        return pa.chunked_array(
            [chunk for day, rows in self.parts for chunk in day.ids().take(rows).chunks], pa.large_string()
        )

    def dates(self) -> pa.Array:
        days = np.array([day.date for day, _ in self.parts], "datetime64[D]")
        return pa.array(np.repeat(days, [len(rows) for _, rows in self.parts]))

    def votes(self, sources: list[str]) -> np.ndarray:
        return np.concatenate([day.votes(sources, rows) for day, rows in self.parts])

    def where(self, mask: np.ndarray) -> "Rows":
        masks = np.split(mask, np.cumsum([len(rows) for _, rows in self.parts])[:-1])
        parts = [(day, rows[keep]) for (day, rows), keep in zip(self.parts, masks, strict=True)]
        return Rows([part for part in parts if len(part[1])] or parts[:1], self.gold[mask])

    def sample(self, size: int) -> "Rows":
        """At most `size` rows, chosen by their ids, and so the same ones each time."""
        return self if len(self) <= size else self.where(self.sample_mask(size))

    def sample_mask(self, size: int) -> np.ndarray:
        mask = np.zeros(len(self), bool)
        mask[np.argsort(self.keys.astype(np.uint32), kind="stable")[:size]] = True  # the key's low bits
        return mask

    @classmethod
    def of(cls, days: list[Day]) -> "Rows":
        parts = [(day, np.arange(day.summary.rows)) for day in days]
        return cls(parts, np.full(sum(day.summary.rows for day in days), -1, np.int8))


class Window:
    """`days` are trained on. `older` days only lend their rows to gold that arrived late."""

    def __init__(self, days: list[Day], older: list[Day]) -> None:
        self.days = days
        self.sources = sorted({name for day in days for name in day.summary.sources}, key=by_name)
        self._all = older + days
        self._labels: dict[dt.date, np.ndarray] = {}
        self.unmatched_gold = {day.date: self._apply(day) for day in days}

    @cached_property
    def rows(self) -> Rows:
        gold = [self._labels.get(day.date, np.full(day.summary.rows, -1, np.int8)) for day in self.days]
        return Rows(Rows.of(self.days).parts, np.concatenate(gold))

    @cached_property
    def gold(self) -> Rows:
        """The rows whose gold arrived in the window, however old they are."""
        days = [day for day in self._all if day.date in self._labels] or self.days[:1]
        labels = [self._labels.get(day.date, np.empty(0, np.int8)) for day in days]
        parts = [(day, np.flatnonzero(known >= 0)) for day, known in zip(days, labels, strict=True)]
        return Rows(parts, np.concatenate([known[known >= 0] for known in labels]))

    def set_aside(self, rows: Rows) -> np.ndarray:
        return ids.set_aside(rows.keys, np.isin(rows.keys, self.gold.keys))

    @cached_property
    def training(self) -> Rows:
        return self.rows.where(~self.set_aside(self.rows))

    @cached_property
    def for_the_gate(self) -> dict[Metric, Rows]:
        """The rows set aside that each metric may use."""
        return {
            "gold_auc": self.gold.where(self.set_aside(self.gold)).sample(GATE_ROWS),
            "proxy_auc": self.rows.where(self.set_aside(self.rows)).sample(GATE_ROWS),
        }

    def _apply(self, arrival: Day) -> int:
        """Give one day's labels to their rows, over any earlier label. Returns how many found no row."""
        if not arrival.summary.gold.total:
            return 0
        table = arrival.gold()
        keys, labels = table["key"].to_numpy(), table["label"].to_numpy()
        dates = table["date"].to_numpy()
        pending = np.ones(len(keys), bool)
        for day in reversed([day for day in self._all if day.date <= arrival.date]):
            which = np.flatnonzero(pending & (np.isnat(dates) | (dates == np.datetime64(day.date))))
            if not len(which):
                continue
            rows = ids.positions(keys[which], day.keys)
            which, rows = which[rows >= 0], rows[rows >= 0]
            if len(which):
                known = self._labels.setdefault(day.date, np.full(day.summary.rows, -1, np.int8))
                known[rows] = labels[which]  # where a row repeats, the later label stays
                pending[which] = False
        return int(pending.sum())
