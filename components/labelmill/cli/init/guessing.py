"""Guesses what a table and its columns are for, from a sample of rows."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.config.schema import VoteValues
from labelmill.metrics.auc import auc
from labelmill.metrics.majority import plain_vote
from labelmill.tables import find_column
from labelmill_serving.columns import KINDS, as_categories, as_numbers, as_strings, infer_kind

ID_NAME = re.compile(r"(?i:^(id|key|uuid|task|index)$|[_ .-](id|key|uuid|no|number)$)|[a-z]I[dD]$")
RULE_NAME = re.compile(r"(?i)^(lf|rule|vote|worker|annotator|source|heuristic)|_(lf|rule|vote)$")
LABEL_NAME = re.compile(r"(?i)^(y|label|labels|target|class|truth|ground_truth|gold|outcome|true_label)$")
DATE_VALUE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?$"
_SPELLINGS = VoteValues()
VOTES = {**dict.fromkeys(_SPELLINGS.positive, 1), **dict.fromkeys(_SPELLINGS.negative, 0), "-1": -1, "": -1}


def spellings(values: pa.ChunkedArray) -> list[str]:
    return pc.utf8_lower(as_categories(values)).to_pylist()


def holds_votes(values: pa.ChunkedArray) -> bool:
    return set(spellings(values)) <= set(VOTES)


def role(table: pa.Table, pattern: str) -> str:
    """One of "votes", "gold" or "features". A table with features and rule columns is "features"."""
    if find_column(table, "source", "worker") and find_column(table, "label", "vote") and table.num_columns <= 6:
        return "votes"
    label = find_column(table, "label")
    date = find_column(table, "date")
    rest = [name for name in table.column_names if name not in (label, date)]
    if label and holds_votes(table[label]) and (len(rest) == 1 or "gold" in pattern.lower()):
        return "gold"
    others = [name for name in table.column_names if not holds_votes(table[name])]
    if len(others) == 1 and table.num_columns > 1 and is_unique(table[others[0]]):
        return "votes"  # an id, and a column for each source
    return "features"


def is_unique(values: pa.ChunkedArray) -> bool:
    strings = as_strings(values)
    return len(strings.unique()) == len(strings) and pc.index(strings, "").as_py() < 0


def id_column(features: pa.Table, votes: pa.Table | None) -> str | None:
    """A column of distinct values that the votes share, or that is named like an id."""
    unique = [name for name in features.column_names if is_unique(features[name])]
    shared = [name for name in unique if votes is not None and find_column(votes, name)]
    if shared:
        return shared[0]
    return next((name for name in unique if ID_NAME.search(name)), None)


def rule_columns(table: pa.Table) -> list[str]:
    """Columns of votes that abstain with -1 or are named like rules. Failing those, ones that vote only one way."""
    candidates = [name for name in table.column_names if holds_votes(table[name]) and not LABEL_NAME.search(name)]
    seen = {name: set(spellings(table[name])) for name in candidates}
    abstaining = [name for name in candidates if "-1" in seen[name]]
    named = [name for name in candidates if RULE_NAME.search(name) or name in abstaining]
    return named or [name for name in candidates if "" in seen[name] and len(seen[name]) == 2]


def reason_to_ignore(name: str, values: pa.ChunkedArray, labels: np.ndarray | None) -> str | None:
    """Why a column should not be a feature, if there is a reason. `labels` is -1 where a row's label is unknown."""
    categories = as_categories(values)
    kind = infer_kind(values)
    present = categories.filter(pc.not_equal(categories, ""))
    if LABEL_NAME.search(name):
        return "looks like the label itself"
    if kind and pc.mean(pc.match_substring_regex(present, DATE_VALUE)).as_py() > 0.9:
        return "looks like a date, and later days will hold values that the model never saw"
    if _looks_like_id(name, present, kind):
        return "looks like an id"
    if labels is not None and _matches_labels(values, present, labels):
        return "matches the labels almost exactly, so it may be the label itself"
    return None


def _looks_like_id(name: str, present: pa.Array, kind: str | None) -> bool:
    distinct_share = len(present.unique()) / max(len(present), 1)
    if distinct_share > 0.5 and ID_NAME.search(name):
        return True
    if not kind or len(present) <= 20:
        return False
    if KINDS[kind].holds_numbers:
        numbers, _ = as_numbers(present)
        if (np.diff(numbers) == 1).all():
            return True
    return KINDS[kind].has_categories and distinct_share > 0.95


def _matches_labels(values: pa.ChunkedArray, present: pa.Array, labels: np.ndarray) -> bool:
    """Whether a column of two values predicts the known labels almost perfectly, in either direction."""
    known = labels >= 0
    if len(present.unique()) != 2 or known.sum() < 20:
        return False
    has_first_value = np.array(spellings(values)) == present[0].as_py().lower()
    column_auc = auc(labels[known], has_first_value[known])
    return column_auc is not None and abs(column_auc - 0.5) > 0.48


def majority(votes: pa.Table, columns: list[str]) -> np.ndarray:
    by_source = []
    for name in columns:
        by_source.append([VOTES.get(text, -1) for text in spellings(votes[name])])
    return plain_vote(np.array(by_source).T, "ignore")
