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
    """ "votes", "gold" or "features". A table with features and rule columns is "features"."""
    if find_column(table, "source", "worker") and find_column(table, "label", "vote") and table.num_columns <= 6:
        return "votes"
    label = find_column(table, "label")
    rest = [name for name in table.column_names if name not in (label, find_column(table, "date"))]
    if label and holds_votes(table[label]) and (len(rest) == 1 or "gold" in pattern.lower()):
        return "gold"
    others = [name for name in table.column_names if not holds_votes(table[name])]
    return "votes" if len(others) == 1 < table.num_columns and is_unique(table[others[0]]) else "features"


def is_unique(values: pa.ChunkedArray) -> bool:
    strings = as_strings(values)
    return len(strings.unique()) == len(strings) and pc.index(strings, "").as_py() < 0


def id_column(features: pa.Table, votes: pa.Table | None) -> str | None:
    """A column of distinct values that the votes share, or that is named like an id."""
    unique = [name for name in features.column_names if is_unique(features[name])]
    shared = [name for name in unique if votes is not None and find_column(votes, name)]
    return next(iter(shared + [name for name in unique if ID_NAME.search(name)]), None)


def rule_columns(table: pa.Table) -> list[str]:
    """Columns of votes that abstain with -1 or are named like rules. Failing those, ones that vote only one way."""
    candidates = [name for name in table.column_names if holds_votes(table[name]) and not LABEL_NAME.search(name)]
    seen = {name: set(spellings(table[name])) for name in candidates}
    abstaining = [name for name in candidates if "-1" in seen[name]]
    named = [name for name in candidates if RULE_NAME.search(name) or name in abstaining]
    return named or [name for name in candidates if "" in seen[name] and len(seen[name]) == 2]


def suspicion(name: str, values: pa.ChunkedArray, truth: np.ndarray | None) -> str | None:
    """Why a column should not be a feature, if there is a reason."""
    present, kind = as_categories(values), infer_kind(values)
    present = present.filter(pc.not_equal(present, ""))
    distinct = len(present.unique()) / max(len(present), 1)
    if LABEL_NAME.search(name):
        return "looks like the label itself"
    if kind and pc.mean(pc.match_substring_regex(present, DATE_VALUE)).as_py() > 0.9:
        return "looks like a date, and later days will hold values that the model never saw"
    counts_up = (
        kind and KINDS[kind].holds_numbers and len(present) > 20 and (np.diff(as_numbers(present)[0]) == 1).all()
    )
    if (
        counts_up
        or (distinct > 0.5 and ID_NAME.search(name))
        or (kind and KINDS[kind].has_categories and distinct > 0.95 and len(present) > 20)
    ):
        return "looks like an id"
    if truth is not None and 1 < len(present.unique()) <= 2 and (truth >= 0).sum() >= 20:
        fit = auc(truth[truth >= 0], np.array(spellings(values))[truth >= 0] == present[0].as_py().lower())
        if fit is not None and abs(fit - 0.5) > 0.48:
            return "matches the labels almost exactly, so it may be the label itself"
    return None


def majority(votes: pa.Table, columns: list[str]) -> np.ndarray:
    return plain_vote(
        np.array([[VOTES.get(text, -1) for text in spellings(votes[name])] for name in columns]).T, "ignore"
    )
