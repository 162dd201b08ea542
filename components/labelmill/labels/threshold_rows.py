"""The rows that a version's threshold is set on: recent ones for its rate, and gold for its precision and recall."""

from typing import NamedTuple

import numpy as np

from labelmill.config import Config
from labelmill.store.calendar import stored_day
from labelmill.store.day import Day
from labelmill.store.evaluation import MIN_GOLD
from labelmill.store.exclusions import excluded_days
from labelmill.store.keys import is_among
from labelmill.store.labels import Purpose
from labelmill.store.matching import Matching
from labelmill.store.rows import Rows
from labelmill.store.slots import stored_days
from labelmill.store.verdict import Verdict
from labelmill.store.window import Window
from labelmill_serving import Scorer
from labelmill_serving.outputs import likeliest, ranking_score

MIN_ROWS = 1000
MIN_FLAGGED_ROWS = 20
MAX_ROWS = 50_000


class Gold(NamedTuple):
    """Arrays with an entry for each labelled row."""

    scores: np.ndarray  # as the threshold cuts them
    is_hit: np.ndarray  # the row has the class that its score is for
    is_sought: np.ndarray  # it counts towards recall
    is_sampled: np.ndarray  # it was not chosen for its class, so it counts towards precision


def latest_verdict(config: Config) -> Verdict | None:
    """That of the latest day that passed. Running an earlier day again must not take a threshold back in time."""
    excluded = excluded_days(config)
    for date in reversed(stored_days(config)):
        stored = None if date in excluded else stored_day(config, date)
        if stored and stored.standing == "passed":
            return stored.verdict
    return None


def recent_rows(config: Config, window: Window, scorer: Scorer) -> Rows:
    """The latest day's, and those of as few days before it as make up enough. Older rows are less like tomorrow's."""
    enough = max(MIN_ROWS, MIN_FLAGGED_ROWS / (config.decision.flag_rate or 1))
    needed = {column.name for column in scorer.columns}.intersection(window.days[-1].summary.columns)
    excluded = excluded_days(config)
    days: list[Day] = []
    for day in reversed(window.days):
        if day.date not in excluded and needed.issubset(day.summary.columns):
            days.insert(0, day)
        if sum(day.summary.rows for day in days) >= enough:
            break
    return Rows.of(days).sample(max(MAX_ROWS, int(enough)))


def scores_of(rows: Rows, scorer: Scorer, verdict: Verdict) -> np.ndarray:
    """A column that the features no longer have is missing, as it will be in requests."""
    return rows.scores(scorer, [column.name for column in scorer.columns if column.name not in verdict.kinds])


def gold_for(window: Window, verdict: Verdict, scorer: Scorer, trained_on: np.ndarray, position: int | None) -> Gold:
    """The gate's gold that the version never saw: what arrived in the window if that is enough, and otherwise all."""
    labels = window.gate_labels
    matching = Matching(scorer.classes, verdict.classes)
    usable = ~is_among(labels.key, trained_on) & matching.is_comparable
    if not usable.any():
        return Gold(np.empty(0), *np.empty((3, 0), bool))
    labels = labels[usable]
    scores = scores_of(window.for_the_gate["gold_auc"].where(usable), scorer, verdict)
    is_of_label = scores.ndim == 2 and position is None
    claimed = likeliest(scores) if is_of_label else 1 if position is None else position
    is_hit = labels.label == matching.places[claimed]
    gold = Gold(ranking_score(scores, position), is_hit, is_hit | is_of_label, labels.purpose != Purpose.ONE_CLASS)
    recent = labels.arrived >= np.datetime64(window.days[0].date)
    sampled_hits = is_hit[recent & gold.is_sampled]
    if min(sampled_hits.sum(), (~sampled_hits).sum()) >= MIN_GOLD:
        return Gold(*(values[recent] for values in gold))
    return gold
