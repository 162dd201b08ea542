"""Finds the columns of a table that vote among more than two classes."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelmill.cli.init import classes
from labelmill.config.classes import MAX_CLASSES, class_key, spelling
from labelmill.metrics.shares import Share, differ
from labelmill_serving.columns import as_strings

RULE_NAME = re.compile(r"(?i)^(lf|rule|vote|worker|annotator|source|heuristic)|_(lf|rule|vote)$")
LABEL_NAME = re.compile(r"(?i)^(y|label|labels|target|class|truth|ground_truth|gold|outcome|true_label)$")
MIN_KAPPA = 0.1
MIN_CROWD = 3
FIRST_ROWS = 20  # they show most columns not to be votes
COMPARED = 30  # a column is compared with this many others, those with the most votes


@dataclass(frozen=True)
class Candidate:
    """A column with few enough values to be votes."""

    name: str
    classes: frozenset[str]  # as `class_key` spells them
    cells: np.ndarray  # each row's class, as a number that all the table's columns share, or -1
    has_minus_one: bool

    @property
    def is_named(self) -> bool:
        return bool(RULE_NAME.search(self.name)) and self.name.lower() != "source"

    @property
    def has_numbers(self) -> bool:
        return all(name.isdecimal() for name in self.classes)

    @property
    def coverage(self) -> float:
        return float((self.cells >= 0).mean())

    @property
    def abstains(self) -> bool:
        """A gap among numbers is more often a feature's missing value."""
        return self.has_minus_one or (self.coverage < 1 and not self.has_numbers)

    def agrees_with(self, other: "Candidate") -> bool:
        """Whether they give a row one class more often than their shares of the classes explain (Cohen's kappa)."""
        both = (self.cells >= 0) & (other.cells >= 0)
        if other is self or not both.any():
            return False
        ours = self.cells[both]
        theirs = other.cells[both]
        size = max(ours.max(), theirs.max()) + 1
        expected = float(np.bincount(ours, minlength=size) @ np.bincount(theirs, minlength=size)) / len(ours)
        same = int((ours == theirs).sum())
        is_clear = differ(Share(same, len(ours)), Share(round(expected), len(ours)))
        return is_clear and same - expected > MIN_KAPPA * (len(ours) - expected)


def candidates(table: pa.Table) -> list[Candidate]:
    numbers: dict[str, int] = {}
    found = []
    for name in table.column_names:
        if pa.types.is_nested(table[name].type) or not all(
            map(_could_be_vote, as_strings(table[name][:FIRST_ROWS]).to_pylist())
        ):
            continue
        encoded = as_strings(table[name]).dictionary_encode()
        if len(encoded.dictionary) > classes.MAX_SPELLINGS:
            continue
        texts = [spelling(text) for text in encoded.dictionary.to_pylist()]
        keys = [class_key(text) if classes.is_class(text) else None for text in texts]
        own = frozenset(filter(None, keys))
        if len(own) <= MAX_CLASSES and all(map(classes.could_be_class, own)):
            codes = np.array([numbers.setdefault(key, len(numbers)) if key else -1 for key in keys], np.int32)
            found.append(Candidate(name, own, codes[encoded.indices.to_numpy()], "-1" in map(class_key, texts)))
    return found


def rule_columns(table: pa.Table) -> list[str]:
    """The rules among a table's features, if they vote for more than two classes between them."""
    columns = [column for column in candidates(table) if not LABEL_NAME.search(column.name)]
    voting = [column for column in columns if column.classes]
    by_position = _rules_by_position([column for column in voting if column.has_numbers])
    by_name = _rules_by_name([column for column in voting if not column.has_numbers])
    named = [column for column in by_position if column.is_named]
    if len(_classes_of(by_name)) > 2 and (not named or any(column.is_named for column in by_name)):
        rules = by_name + named  # beside class names, a column of numbers is a feature unless its name tells
    elif len(_classes_of(by_position)) > 2:
        rules = by_position
    else:
        return []
    stems = {_stem(column.name) for column in rules}
    silent = [column for column in columns if not column.classes]
    rules += [column for column in silent if column.is_named or column.has_minus_one or _stem(column.name) in stems]
    names = {column.name for column in rules}
    return [name for name in table.column_names if name in names]


def crowd_columns(table: pa.Table) -> list[str]:
    """Columns of class names that mostly abstain, and that agree where they do not. Their names tell nothing."""
    columns = [column for column in candidates(table) if column.abstains and not column.has_numbers]
    agreeing = [column for column in columns if _agrees_with_any(column, columns)]
    known = _classes_of(agreeing)
    if len(agreeing) < MIN_CROWD or len(known) <= 2 or np.median([column.coverage for column in agreeing]) > 0.5:
        return []
    return [column.name for column in columns if column.classes <= known]


def holds_only_votes(table: pa.Table, is_named: bool) -> bool:
    """For a table without its id. Less evidence is needed where its file `is_named` as one of votes."""
    columns = candidates(table)
    voting = [column for column in columns if column.classes]
    if len(columns) < table.num_columns or not 2 < len(_classes_of(voting)) <= MAX_CLASSES:
        return False
    rules = set(rule_columns(table) or crowd_columns(table))
    unsure = [column for column in voting if column.name not in rules]
    if is_named:
        return len(voting) == 1 or all(_is_narrow(column) or _shares_a_class(column, voting) for column in unsure)
    return all(_agrees_with_any(column, voting) for column in unsure)


def _rules_by_position(columns: list[Candidate]) -> list[Candidate]:
    possible = [column for column in columns if column.abstains or column.is_named]
    usual = [column for column in possible if column.classes <= {"0", "1"}]
    sure = [column for column in possible if _is_narrow(column) or _agrees_with_any(column, possible)]
    known = _classes_of(usual + sure)
    return [
        column
        for column in possible
        if column.classes <= known or (column.is_named and column.abstains and _shares_a_class(column, possible))
    ]


def _rules_by_name(columns: list[Candidate]) -> list[Candidate]:
    named = [column for column in columns if column.is_named]
    sure = [
        column
        for column in named
        if _is_narrow(column) or (column.abstains and _shares_a_class(column, named)) or _agrees_with_any(column, named)
    ]
    # A feature too may have one value and gaps, but that value is then its own.
    one_way = [column for column in columns if len(column.classes) == 1 and column.abstains]
    one_way = [column for column in one_way if not classes.is_flag(*column.classes)]
    confirmed = [
        column for column in one_way if _shares_a_class(column, columns) or (not sure and _names_its_class(column))
    ]
    if len(_classes_of(sure + confirmed)) > 1:
        sure += one_way if 2 * len(confirmed) >= len(one_way) else confirmed
    known = _classes_of(sure)
    alike = [column for column in columns if (column.abstains or column.is_named) and column.classes & known]
    return [column for column in alike if column.classes <= known or _agrees_with_any(column, alike)]


def _could_be_vote(text: str) -> bool:
    return not classes.is_class(spelling(text)) or classes.could_be_class(class_key(text))


def _is_narrow(column: Candidate) -> bool:
    """As most rules are: it has one class, or a few and seldom votes."""
    few = 1 if column.coverage > 0.5 else 3
    return len(column.classes) <= few and column.coverage < 1


def _names_its_class(column: Candidate) -> bool:
    return any(len(name) > 2 and name in spelling(column.name) for name in column.classes)


def _shares_a_class(column: Candidate, others: list[Candidate]) -> bool:
    return any(column.classes & other.classes for other in others if other is not column)


def _agrees_with_any(column: Candidate, others: list[Candidate]) -> bool:
    alike = [other for other in others if len(column.classes & other.classes) > 1]
    return any(map(column.agrees_with, sorted(alike, key=lambda other: -other.coverage)[:COMPARED]))


def _classes_of(columns: list[Candidate]) -> frozenset[str]:
    return frozenset().union(*(column.classes for column in columns))


def _stem(name: str) -> str:
    """
    >>> _stem("r017"), _stem("says_billing")
    ('r', 'says')
    """
    return re.split(r"[\W\d_]", name)[0]
