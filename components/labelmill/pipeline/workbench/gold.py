"""The labels that a look can use: the ledger's, and those in files that no run has entered yet."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.pipeline.workbench.reading import DayRows
from labelmill.steps.ingest.gold import read_new_gold, with_file
from labelmill.store.calendar import StoredDay
from labelmill.store.classes import ClassMap, moved
from labelmill.store.day import with_labels
from labelmill.store.keys import positions, set_aside
from labelmill.store.labels import Labels
from labelmill.store.ledger import arrivals, days_gold, in_ledger_form, labels_of, purposes_of


@dataclass(frozen=True)
class Gold:
    labels: Labels  # matched, one for each row
    gate_keys: np.ndarray  # the ids whose gold the gate judges by, on any day

    @classmethod
    def load(cls, config: Config, rows: DayRows, stored: list[StoredDay], notes: list[str]) -> "Gold":
        """`rows` are those that are looked at, and `stored` has the store's days."""
        date = rows.date
        labels = Labels.of(_arrivals(config, date, stored, notes))
        gate_keys = labels.key[~labels.for_a_rule & set_aside(labels.key, has_gold=True)]
        day = np.datetime64(date)
        dates = labels.matched([other.day for other in stored if other.day.date != date]).date
        # A label with no date is for the latest row that its id had when it arrived.
        is_here = (labels.date == day) | (np.isnat(labels.date) & (labels.arrived >= day) & ~(dates > day))
        if not config.data.has_days:  # the same rows were stored under the date of each run
            copies = [other.day.date for other in stored if other.day.summary.content == rows.content]
            is_here |= np.isnat(dates) | np.isin(dates, np.array(copies, day.dtype))
        is_here &= np.isin(labels.key, rows.keys)
        labels = replace(labels, date=np.where(is_here, day, dates))
        if unmatched := len(np.unique(labels.key[np.isnat(labels.date)])):
            notes.append(f"Gold labels left out, as their rows are neither here nor on a stored day: {unmatched:,}.")
        labels = labels[~np.isnat(labels.date)].latest_of_each_row()
        if former := int((labels.label < 0).sum()):
            notes.append(f"Gold labels left out, as data.classes does not have their class: {former:,}.")
        return cls(labels[labels.label >= 0], gate_keys)

    def of_rows(self, date: dt.date, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, or -1, and how the row was chosen for one."""
        labels = self.labels[self.labels.date == np.datetime64(date)]
        found = positions(keys, labels.key)
        return np.append(labels.label, np.int8(-1))[found], np.append(labels.purpose, "")[found]


def _arrivals(config: Config, date: dt.date, stored: list[StoredDay], notes: list[str]) -> dict[dt.date, pa.Table]:
    """The ledger as it would be after a run on `date`, oldest first."""
    classes = ClassMap.of(config)
    arrived = {day: labels_of(entry, classes) for day, entry in arrivals(config).items()}
    for other in stored:  # release 0.1.0 kept labels with their days
        if other.ingest and other.day.summary.gold.total and other.day.date not in arrived:
            arrived[other.day.date] = days_gold(config, other.day)
    for file in read_new_gold(config, date):
        if file.error:
            notes.append(f"An earlier date's gold is not used: {file.error}")
            continue
        labels = with_labels(file.labels, moved(file.labels["label"].to_numpy(), classes.places(file.classes)))
        labels = in_ledger_form(labels, purposes_of(config, labels["key"].to_numpy(), file.date), file.path)
        if file.date in arrived:
            labels = with_file(arrived[file.date], labels, file.path, notes=[])
        arrived[file.date] = labels
    return dict(sorted(arrived.items()))
