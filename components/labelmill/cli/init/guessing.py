"""Guesses what a table and its columns are for, from a sample of rows."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.cli.init import classes, many_classes
from labelmill.cli.init.many_classes import LABEL_NAME as LABEL_NAME
from labelmill.cli.init.many_classes import RULE_NAME as RULE_NAME
from labelmill.config.classes import class_key
from labelmill.config.spellings import Meanings
from labelmill.metrics.auc import auc
from labelmill.metrics.majority import plain_vote
from labelmill.steps.ingest.spellings import meaning_of
from labelmill.tables import find_column
from labelmill_serving.columns import as_categories, as_strings, category, infer_kind
from labelmill_serving.columns.lookalikes import looks_like_id
from labelmill_serving.columns.sample import Sample

DATE_VALUE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?$"


def holds_votes(values: pa.ChunkedArray) -> bool:
    return classes.are_usual(classes.count_spellings([values]))


def as_labels(values: pa.ChunkedArray, meanings: Meanings) -> np.ndarray:
    """Each cell's class, or -1 for anything else."""
    encoded = as_strings(values).dictionary_encode()
    labels = [meaning_of(text, meanings) for text in encoded.dictionary.to_pylist()]
    return np.array([-1 if label is None else label for label in labels])[encoded.indices.to_numpy()]


def role(table: pa.Table, pattern: str) -> str:
    """One of "votes", "gold" or "features". A table with features and rule columns is "features"."""
    if find_column(table, "source", "worker") and find_column(table, "label", "vote") and table.num_columns <= 6:
        return "votes"
    label = find_column(table, "label")
    date = find_column(table, "date")
    rest = [name for name in table.column_names if name not in (label, date)]
    if label and ("gold" in pattern.lower() or (len(rest) == 1 and not _is_text(table[rest[0]]))):
        spellings = classes.count_spellings([table[label]])
        if classes.are_usual(spellings) or (
            len(classes.class_names(spellings)) > 2 and classes.could_be_labels(spellings)
        ):
            return "gold"
    others = [name for name in table.column_names if not holds_votes(table[name])]
    if len(others) > 1:
        rules = many_classes.rule_columns(table) or many_classes.crowd_columns(table)
        others = [name for name in others if name not in rules]
    if len(others) == 1 and table.num_columns > 1 and is_unique(table[others[0]]) and not _is_text(table[others[0]]):
        return "votes"  # an id, and a column for each source
    return "features"


def _is_text(values: pa.ChunkedArray) -> bool:
    """Texts are distinct too, but are no ids."""
    return infer_kind(values) == "text"


def is_unique(values: pa.ChunkedArray) -> bool:
    strings = as_strings(values)
    return len(strings.unique()) == len(strings) and pc.index(strings, "").as_py() < 0


def count_pairs(table: pa.Table, first: str, second: str) -> int:
    """How many distinct pairs of values two columns hold."""
    return len(set(zip(as_strings(table[first]).to_pylist(), as_strings(table[second]).to_pylist(), strict=True)))


def is_constant_for_each(table: pa.Table, id_column: str, name: str) -> bool:
    return count_pairs(table, id_column, name) == len(as_strings(table[id_column]).unique())


def once_for_each_id(table: pa.Table, id_column: str, name: str) -> pa.ChunkedArray:
    _, first = np.unique(as_strings(table[id_column]).dictionary_encode().indices, return_index=True)
    return table[name].take(first)


def rule_columns(table: pa.Table) -> list[str]:
    """Columns of votes that abstain with -1 or are named like rules. Failing those, ones that vote only one way."""
    if rules := many_classes.rule_columns(table):
        return rules
    seen = {name: classes.count_spellings([table[name]]) for name in table.column_names if not LABEL_NAME.search(name)}
    usual = {name: {category(text) for text in counts} for name, counts in seen.items() if classes.are_usual(counts)}
    by_class_name = [name for name in seen if RULE_NAME.search(name) and name not in usual and name.lower() != "source"]
    if not 0 < len(classes.class_names(sum((seen[name] for name in by_class_name), Counter()))) <= 2:
        by_class_name = []
    named = [name for name in usual if RULE_NAME.search(name) or "-1" in usual[name]]
    if not named and len(by_class_name) > 1:
        return by_class_name
    one_way = [name for name, texts in usual.items() if "" in texts and len(texts) == 2]
    return named or many_classes.crowd_columns(table) or one_way


def reason_to_ignore(name: str, values: pa.ChunkedArray, labels: np.ndarray | None, names: list[str]) -> str | None:
    """Why a column should not be a feature, if there is a reason.

    `labels` is -1 where a row's label is unknown. `names` are those of data.classes.
    """
    categories = as_categories(values)
    kind = infer_kind(values)
    present = categories.filter(pc.not_equal(categories, ""))
    if LABEL_NAME.search(name):
        return "looks like the label itself"
    if not kind:
        return None
    has_time_of_day = kind == "time" and len(pc.replace_substring_regex(present, r"^[^ T]*", "").unique()) > 1
    if not has_time_of_day and pc.mean(pc.match_substring_regex(present, DATE_VALUE)).as_py() > 0.9:
        return "looks like a date (to learn from its weekday and the like, move it to columns.time)"
    if kind in ("numeric", "categorical") and looks_like_id(name, Sample(values), kind):
        return "looks like an id"
    if _holds_class_names(values, names):
        return "holds the classes' names, so it may be the label itself, or a rule"
    if labels is not None and _matches_labels(values, present, labels):
        return "matches the labels almost exactly, so it may be the label itself"
    return None


def _holds_class_names(values: pa.ChunkedArray, names: list[str]) -> bool:
    words = {class_key(name) for name in names if not name.isdecimal()}
    if not words or pa.types.is_nested(values.type):
        return False
    own = set(map(class_key, classes.class_names(classes.count_spellings([values]))))
    return len(own & words) > len(own) / 2


def _matches_labels(values: pa.ChunkedArray, present: pa.Array, labels: np.ndarray) -> bool:
    """Whether a column with a value for each class predicts the known labels almost perfectly."""
    known = labels >= 0
    count = max(len(np.unique(labels[known])), 2)
    if len(present.unique()) != count or known.sum() < 10 * count:
        return False
    if count > 2:
        which = as_categories(values).dictionary_encode().indices.to_numpy()[known]
        together = np.zeros((which.max() + 1, labels.max() + 1))
        np.add.at(together, (which, labels[known]), 1)
        return bool(min(together.max(axis=0).sum(), together.max(axis=1).sum()) > 0.98 * known.sum())
    has_first_value = pc.equal(as_categories(values), present[0]).to_numpy(zero_copy_only=False)
    column_auc = auc(labels[known], has_first_value[known])
    return column_auc is not None and abs(column_auc - 0.5) > 0.48


def majority(votes: pa.Table, meanings: Meanings) -> np.ndarray:
    return plain_vote(np.column_stack([as_labels(column, meanings) for column in votes.columns]), "ignore")
