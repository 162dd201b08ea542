"""Decides what each label in the ledger is used for on a day, and accounts for the others."""

import datetime as dt
import hashlib
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labelmill.config import Config
from labelmill.steps.validate.scope import Scope
from labelmill.store.classes import former_classes_note
from labelmill.store.day import Day
from labelmill.store.fingerprints import digest
from labelmill.store.keys import positions, set_aside
from labelmill.store.labels import NO_DATE, Labels
from labelmill.store.ledger import AREA, ARRIVALS, LABELLED_ROWS, Arrival, arrivals, labels_of
from labelmill.store.slots import Output, day_folder, stored_days
from labelmill.store.verdict import GoldUse
from labelmill.tables import redact
from labelmill_serving.columns.kinds import FALLBACK

# Old labels top up training, and the gate, to this many each. More would outweigh the window that the user chose.
TOP_UP = 2000
COMPARED_ROWS = 20_000  # of the labelled rows outside the window, the newest this many are checked for repeats
UNMATCHED = "their ids are on no stored day. They are kept, in case their rows come."


class Gold(NamedTuple):
    labels: Labels  # in use, matched, and in the rows' order
    use: GoldUse
    notes: list[str]
    key: str | None


def resolve_gold(scope: Scope) -> Gold:
    today = scope.days[-1].day.date
    entries = arrivals(scope.config, today)
    everything = Labels.of({date: labels_of(entry, scope.classes) for date, entry in entries.items()})
    everything = everything.matched([stored.day for stored in scope.days])
    causes = _causes(scope, everything)
    unused = Counter(causes[causes != ""].tolist())

    # A label of a former class still supersedes the earlier labels of its row.
    usable = everything[causes == ""]
    labels = _without_repeats(scope, usable.latest_of_each_row())
    unused["former_class"] = int((usable.label < 0).sum())
    labels = labels[labels.label >= 0]
    unused["superseded"] = len(usable) - len(labels) - unused["former_class"]
    in_reserve = _in_reserve(scope, labels)
    unused["reserve"] = int(in_reserve.sum())
    labels = labels[~in_reserve]

    for_a_rule = labels.for_a_rule
    aside = set_aside(labels.key, has_gold=True)
    collected = [date for date, entry in entries.items() if entry.result.collected_on == today]
    use = GoldUse(
        arrived=sum(entries[date].result.tally.total for date in collected),
        total=len(everything),
        tuning=int((~for_a_rule & ~aside).sum()),
        gate=int((~for_a_rule & aside).sum()),
        rules=int(for_a_rule.sum()),
        unused={cause: count for cause, count in unused.items() if count},
    )
    is_news = (everything.arrived >= np.datetime64(scope.start)) | _is_among(everything.arrived, collected)
    notes = _notes_on_files(scope.config, today, entries) + _notes_on_labels(causes[is_news])
    if unused["former_class"]:
        notes.append(former_classes_note(_of_former_classes(scope, entries), "of the ledger's gold labels"))
    return Gold(labels, use, notes, _key(scope, labels))


def _of_former_classes(scope: Scope, entries: dict[dt.date, Output[Arrival]]) -> Counter[str]:
    lost: Counter[str] = Counter()
    for entry in entries.values():
        places = entry.result.places(scope.classes)
        counts = entry.result.tally.counts(len(places)).tolist()
        lost.update({entry.result.names[place]: counts[place] for place in np.flatnonzero(places < 0)})
    return +lost


def _causes(scope: Scope, labels: Labels) -> np.ndarray:
    """For each label, why its row cannot be used, or "" if it can."""
    causes = np.where(np.isnat(labels.date), "unmatched", "").astype(object)
    for standing in ("blocked", "excluded"):
        dates = [stored.day.date for stored in scope.days if stored.standing == standing]
        causes[_is_among(labels.date, dates)] = standing
    return causes


def _without_repeats(scope: Scope, labels: Labels) -> Labels:
    """A row that is sent again unchanged is one row: its latest label stands, on its copy in the window if any."""
    window = [stored.day for stored in scope.window]
    outside = ~_is_among(labels.date, [day.date for day in window])
    if not outside.any():
        return labels
    copy_date = np.full(len(labels), NO_DATE)
    for day in window:
        copy_date[outside & (positions(labels.key, day.keys) >= 0)] = np.datetime64(day.date)
    keys, counts = np.unique(labels.key[outside], return_counts=True)
    recurs = outside & (~np.isnat(copy_date) | np.isin(labels.key, keys[counts > 1]))
    checked = np.flatnonzero(recurs)[-COMPARED_ROWS:]

    days = [stored.day for stored in scope.days]
    identity = _identities(labels[checked], days)
    copies = replace(labels, date=copy_date)[checked]
    has_copy = ~np.isnat(copies.date)
    has_copy[has_copy] = _identities(copies[has_copy], days) == identity[has_copy]
    dates = labels.date.copy()
    dates[checked[has_copy]] = copies.date[has_copy]
    newest = dict(zip(identity[~has_copy].tolist(), labels.date[checked[~has_copy]], strict=True))
    dates[checked[~has_copy]] = [newest[row] for row in identity[~has_copy].tolist()]
    return replace(labels, date=dates)[np.argsort(labels.arrived, kind="stable")].latest_of_each_row()


def _identities(labels: Labels, days: list[Day]) -> np.ndarray:
    """The identity of each label's row, over the last day's columns."""
    order = np.lexsort((labels.key, labels.date))
    found = np.empty(len(labels), np.uint64)
    found[order] = labels[order].rows(days).identities(dict.fromkeys(days[-1].summary.columns, FALLBACK))
    return found


def _in_reserve(scope: Scope, labels: Labels) -> np.ndarray:
    start = np.datetime64(scope.start)
    is_old = (labels.arrived < start) & (labels.date < start) & ~labels.for_a_rule
    aside = set_aside(labels.key, has_gold=True)
    in_reserve = np.zeros(len(labels), bool)
    for side in (aside, ~aside):
        room = max(TOP_UP - int((side & ~is_old).sum()), 0)
        newest_first = np.flatnonzero(side & is_old)[::-1]
        in_reserve[newest_first[room:]] = True
    return in_reserve


def _notes_on_files(config: Config, today: dt.date, entries: dict[dt.date, Output[Arrival]]) -> list[str]:
    notes = []
    gold = config.data.gold_table
    if gold and all(redact(entry.result.pattern or "") != redact(gold.origin) for entry in entries.values()):
        notes.append(
            f"data.gold has never matched a {'row' if gold.sql else 'file'}; "
            f"for this day it is {redact(gold.name_on(today))}. Check it if you have labels."
        )
    for entry in entries.values():
        if entry.result.error:
            notes.append(f"An earlier date's gold is not entered: {entry.result.error}")
        if entry.result.collected_on == today:
            notes += entry.result.notes
    for date in stored_days(config, AREA):
        folder = day_folder(config, date, AREA)
        if date <= today and date not in entries and ARRIVALS.damaged(config, date):
            notes.append(f"The gold of {date} is damaged, and not used. Put its file back, or restore {folder}.")
        if date <= today and LABELLED_ROWS.damaged(config, date):
            notes.append(f"The labelled rows of {date} are damaged, and not used. Restore {folder}.")
    return notes


def _notes_on_labels(causes: np.ndarray) -> list[str]:
    notes = []
    if unmatched := int((causes == "unmatched").sum()):
        notes.append(f"{unmatched} of {len(causes)} gold labels are unmatched: {UNMATCHED}")
    if blocked := int((causes == "blocked").sum()):
        notes.append(f"{blocked} gold labels are for rows of a blocked day. They count once it is fixed or accepted.")
    return notes


def _key(scope: Scope, labels: Labels) -> str | None:
    if not len(labels):
        return None
    is_recent = labels.arrived >= np.datetime64(scope.window[0].day.date)
    arrays = b"".join(array.tobytes() for array in (labels.key, labels.label, labels.date, is_recent))
    dates = set(labels.date.tolist())
    contents = [stored.day.summary.content for stored in scope.days if stored.day.date in dates]
    return digest(hashlib.sha256(arrays).hexdigest(), labels.purpose.tolist(), contents)


def _is_among(dates: np.ndarray, wanted: list[dt.date]) -> np.ndarray:
    return np.isin(dates, np.array(wanted, NO_DATE.dtype))
