"""A window of days: the rows in it, their gold, and which are set aside for the gate."""

import datetime as dt
from functools import cached_property

import numpy as np

from labelmill.config import Config
from labelmill.store.day import INGEST, Day
from labelmill.store.keys import positions, set_aside
from labelmill.store.rows import Rows
from labelmill.store.verdict import Verdict
from labelmill.tables import by_name
from labelmill_serving.repository.history import Metric

GATE_ROWS = 50_000
LATE_GOLD_DAYS = 90  # how far before the window a late label may reach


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

    def coverage(self, source: str) -> float:
        """The share of the window's rows that a source voted on."""
        votes = sum(day.summary.sources[source].total for day in self.days if source in day.summary.sources)
        return votes / len(self.rows)

    def set_aside(self, rows: Rows) -> np.ndarray:
        return set_aside(rows.keys, np.isin(rows.keys, self.gold.keys))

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
        keys = table["key"].to_numpy()
        labels = table["label"].to_numpy()
        dates = table["date"].to_numpy()
        pending = np.ones(len(keys), bool)
        for day in reversed([day for day in self._all if day.date <= arrival.date]):
            which = np.flatnonzero(pending & (np.isnat(dates) | (dates == np.datetime64(day.date))))
            if not len(which):
                continue
            rows = positions(keys[which], day.keys)
            which = which[rows >= 0]
            rows = rows[rows >= 0]
            if len(which):
                known = self._labels.setdefault(day.date, np.full(day.summary.rows, -1, np.int8))
                known[rows] = labels[which]  # where a row repeats, the later label stays
                pending[which] = False
        return int(pending.sum())


def open_window(config: Config, verdict: Verdict) -> Window:
    """The window as it was when the day was validated, so that all of a run's steps see the same rows."""

    def load(days: dict[dt.date, str]) -> list[Day]:
        outputs = {date: INGEST.require(config, date, expected) for date, expected in days.items()}
        return [Day(date, output.folder, output.result) for date, output in outputs.items()]

    days = load(verdict.window)
    return Window(days, load(verdict.older) if any(day.summary.gold.total for day in days) else [])
