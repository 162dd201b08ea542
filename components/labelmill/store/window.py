"""A window of days: the rows in it, the gold in use, and which rows are set aside for the gate."""

import datetime as dt
from dataclasses import replace
from functools import cached_property

import numpy as np

from labelmill.config import Config
from labelmill.store.day import INGEST, Day
from labelmill.store.keys import is_among, positions, set_aside
from labelmill.store.labels import Labels, Purpose
from labelmill.store.ledger import LABELLED_ROWS, in_ledger_form
from labelmill.store.rows import Rows
from labelmill.store.rule_votes import RuleVotes, stored_votes, with_votes
from labelmill.store.verdict import GOLD_FILE, VALIDATE, Verdict
from labelmill.tables import by_name
from labelmill_serving.repository.history import Metric

GATE_ROWS = 50_000
LATE_GOLD_DAYS = 90  # how long after it leaves the window a day's rows wait for labels


class Window:
    """`days` are trained on. `other` days only lend their labelled rows. `labels` are matched, in the rows' order."""

    def __init__(self, days: list[Day], other: list[Day], labels: Labels) -> None:
        self.days = days
        self.labels = labels
        self.classes = days[-1].summary.classes  # what the positions in votes and gold stand for; [] if unnamed
        self.sources = sorted({name for day in days for name in day.summary.sources}, key=by_name)
        self._all_days = sorted(days + other, key=lambda day: day.date)

    @cached_property
    def rows(self) -> Rows:
        return self._rows_with(self.labels)

    @cached_property
    def gold(self) -> Rows:
        """The row of each of `labels`, in the window or not."""
        return self.labels.rows(self._all_days)

    @cached_property
    def is_recent(self) -> np.ndarray:
        """Which of `labels` arrived since the window's first day."""
        return self.labels.arrived >= np.datetime64(self.days[0].date)

    def coverage(self, source: str) -> float:
        """The share of the window's rows that a source voted on."""
        return sum(day.coverage(source).hits for day in self.days) / len(self.rows)

    def set_aside(self, rows: Rows) -> np.ndarray:
        each_day = (day.keys[places] for day, places in rows.parts)
        return np.concatenate([set_aside(keys, is_among(keys, self._unbiased.key)) for keys in each_day])

    @cached_property
    def training(self) -> Rows:
        """The window's rows that are not set aside, after the rows of other days that have tuning gold."""
        dates = np.array([day.date for day in self.days], "datetime64[D]")
        outside = self._unbiased[~np.isin(self._unbiased.date, dates)]
        rows = outside.rows(self._all_days) + self._rows_with(self._unbiased)
        return rows.where(~self.set_aside(rows))

    @cached_property
    def gate_labels(self) -> Labels:
        """The labels of `for_the_gate["gold_auc"]`."""
        aside = self._unbiased[set_aside(self._unbiased.key, has_gold=True)]
        return aside[aside.rows(self._all_days).sample_mask(GATE_ROWS)]

    @cached_property
    def for_the_gate(self) -> dict[Metric, Rows]:
        """The rows set aside that each metric may use."""
        return {
            "gold_auc": self.gate_labels.rows(self._all_days),
            "proxy_auc": self.rows.where(self.set_aside(self.rows)).sample(GATE_ROWS),
        }

    @cached_property
    def _unbiased(self) -> Labels:
        return self.labels[~self.labels.for_a_rule]

    def _rows_with(self, labels: Labels) -> Rows:
        gold = []
        for day in self.days:
            known = np.full(day.summary.rows, -1, np.int8)
            own = labels[labels.date == np.datetime64(day.date)]
            if len(own):
                known[positions(own.key, day.keys)] = own.label
            gold.append(known)
        return replace(Rows.of(self.days), gold=np.concatenate(gold))


def open_window(config: Config, verdict: Verdict, exact: bool = True) -> Window:
    """The window as it was when the day was validated, so that all of a run's steps see the same rows.

    Unless it has to be `exact`, a day that has been ingested again since is read as it is now, and one that has been
    pruned is left out.
    """
    days = []
    for date, expected in verdict.window.items():
        if exact or INGEST.find(config, date) or date == verdict.date:
            ingested = INGEST.require(config, date, expected if exact else None)
            days.append(Day(date, ingested.folder, ingested.result).under(verdict.classes))
    if verdict.gold is None:
        other = _other_days(config, set(verdict.older))
        stored = {day.date: in_ledger_form(day.gold(), Purpose.SAMPLE, "") for day in days}
        labels = Labels.of(stored)
    else:
        labels = Labels.load(VALIDATE.require(config, verdict.date).folder / GOLD_FILE)
        other = _other_days(config, set(labels.date.tolist()) - set(verdict.window))
    labels = labels.matched(days + other)
    labels = labels[~np.isnat(labels.date)].latest_of_each_row()

    def counted(some: list[Day], exact: bool) -> list[Day]:
        ruled = [_with_rules(config, verdict, day.under(verdict.classes), exact) for day in some]
        return [day.without(verdict.muted.get(day.date, [])) for day in ruled]

    return Window(counted(days, exact), counted(other, exact=False), labels)


def _with_rules(config: Config, verdict: Verdict, day: Day, exact: bool) -> Day:
    if not verdict.rules:
        return day
    if output := stored_votes(config, day.date, verdict.rules):
        return with_votes(day, output)
    if exact:
        raise VALIDATE.out_of_date(verdict.date)
    # The day has been ingested again since. The latest votes of the same rules stand in.
    sets = RuleVotes.on(config, day.date)
    for output in sets.newest_first() if sets else []:
        if output.result.classes == verdict.classes.names:
            tallies = {name: tally for name, tally in output.result.sources.items() if name in verdict.rules}
            return day.with_rules(output.folder, tallies)
    return day


def _other_days(config: Config, dates: set[dt.date]) -> list[Day]:
    days = []
    for date in dates:
        if stored := INGEST.find(config, date) or LABELLED_ROWS.find(config, date):
            days.append(Day(date, stored.folder, stored.result))
    return days
