"""Guesses whether a table holds votes, and in what shape."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from labelmill.cli.init import classes, guessing, many_classes
from labelmill.cli.init.draft import Keys
from labelmill.cli.init.survey import MOMENT_NAME, Found
from labelmill.steps.ingest.days import read_moments
from labelmill_serving import InputError
from labelmill_serving.columns import as_numbers, as_strings

VOTES_FILE = re.compile(r"vote|rule|lfs?(?![a-z])|weak|heuristic|crowd|annotat|judg|llm|gpt|hits?(?![a-z])|alert")
SCORES_FILE = re.compile(r"score|prob|model")
PERSON = re.compile(r"(?i)(^|[^a-z])(worker|annotator|rater|contributor|labell?er|judge)([ _]?(id|name))?$")
RULE = re.compile(r"(?i)^(rule|lf|source|signal|alert|check|heuristic|model)([ _]?(id|name|code|type))?$")
ANSWER = re.compile(r"(?i)^(label|vote|choice|result|decision|verdict|prediction)$|^(answer|output)(\W|$)")
CLASS_COLUMN = re.compile(r"(?i)class|category|topic|intent|tag")
BOOKKEEPING = re.compile(r"(?i)^(_|golden:|hint:|assignment|input[.:])|status|gold$|approv|reject|cancel")
SCORE_NAME = re.compile(r"(?i)score|prob|confidence|^p_|llm|gpt")
MODEL_NAME = re.compile(r"(?i)llm|gpt|zero_?shot")
CLEARS = re.compile(r"(?i)allow|white_?list|trusted|safe|legit|known_?good|verified|(^|_)(ham|ok|not|neg\w*)(_|$)")


@dataclass
class Votes:
    table: Found
    keys: Keys  # what the config must say of it, besides its path and its spellings
    spellings: Counter[str] = field(default_factory=Counter)
    is_certain: bool = True  # if not, it may be a table of yes-or-no features, or of true labels
    rules: list[str] = field(default_factory=list)  # of a hit log


def who_column(sample: pa.Table) -> str | None:
    names = sample.column_names
    return next(filter(PERSON.search, names), None) or next(filter(RULE.search, names), None)


def is_crowd_export(sample: pa.Table) -> bool:
    return any(map(PERSON.search, sample.column_names))


def guess_votes(table: Found, id_column: str) -> Votes | None:
    rest = table.sample.drop_columns([id_column])
    repeats = not guessing.is_unique(table.sample[id_column])
    is_named = bool(VOTES_FILE.search(table.name))
    who = who_column(rest)
    if who and (repeats or is_named or is_crowd_export(rest) or rest.num_columns <= 2):
        return _long(table, id_column, who)
    if table.date_column:
        rest = rest.drop_columns([table.date_column])
    if repeats and (who := _who_by_values(table.sample, id_column)):
        votes = _long(table, id_column, who)
        return votes if votes and (is_named or "label" in votes.keys) else None
    return _wide(table, rest, is_named)


def score_columns(table: pa.Table) -> list[str]:
    """Those among the features that hold probabilities, and are named as a rule's or a language model's."""
    named = [name for name in table.column_names if guessing.RULE_NAME.search(name) or MODEL_NAME.search(name)]
    return [name for name in named if _holds_probabilities(table[name])]


def _wide(table: Found, rest: pa.Table, is_named: bool) -> Votes | None:
    names = rest.column_names
    may_be_scores = is_named or SCORES_FILE.search(table.name)
    scores = [name for name in names if _holds_probabilities(rest[name]) and (may_be_scores or MODEL_NAME.search(name))]
    others = [name for name in names if name not in scores]
    spellings = classes.count_spellings(rest.select(others).columns)
    keys: Keys = {"scores": dict.fromkeys(scores, "soft")} if scores else {}
    named_as_rules = any(map(guessing.RULE_NAME.search, names))
    is_certain = bool(is_named or named_as_rules or scores or "-1" in spellings)
    if classes.are_usual(spellings):
        return Votes(table, keys, spellings, is_certain) if names else None
    if len(classes.class_names(spellings)) <= 2 and (is_certain or len(others) > 1):
        return Votes(table, keys, spellings, is_certain)
    if many_classes.holds_only_votes(rest.select(others), is_named or named_as_rules):
        return Votes(table, keys, spellings, is_certain or bool(many_classes.rule_columns(rest)))
    if scores and (is_named or all(map(SCORE_NAME.search, scores))):  # beside a model's reasons, say
        return Votes(table, {"columns": scores} | keys)
    rules = many_classes.rule_columns(rest)
    if rules and (is_named or len(rules) > len(names) / 2):  # beside notes, say
        return Votes(table, {"columns": rules}, classes.count_spellings(rest.select(rules).columns))
    return Votes(table, keys, spellings) if is_named and named_as_rules and len(spellings) < 20 else None


def _long(table: Found, id_column: str, who: str) -> Votes | None:
    sample = table.sample
    others = [name for name in sample.column_names if name not in (id_column, who, table.date_column)]
    is_rule = not PERSON.search(who)
    keys: Keys = {"source": who}
    if label := _answer_column(sample, id_column, [name for name in others if not BOOKKEEPING.search(name)], is_rule):
        keys["label"] = label
        if time := _time_column(sample, [name for name in sample.column_names if name not in (id_column, who, label)]):
            keys["time"] = time
        if _holds_probabilities(sample[label]):
            return Votes(table, keys | {"scores": {"*": "soft"}})
        return Votes(table, keys, classes.count_spellings([sample[label]]))
    if not is_rule:
        return None
    rules = sorted(set(as_strings(sample[who]).to_pylist()) - {""})
    clearing = list(filter(CLEARS.search, rules))
    hits = {"positive": ["*"], "negative": clearing if len(clearing) < len(rules) else []}
    return Votes(table, keys | {"hits": hits}, rules=rules)


def _answer_column(sample: pa.Table, id_column: str, names: list[str], is_rule: bool) -> str | None:
    """By its name, or else as the column of few classes on which the sources of one id disagree."""
    spellings = {name: classes.count_spellings([sample[name]]) for name in names}
    two_classes = [name for name in names if len(classes.class_names(spellings[name])) == 2]
    named = [name for name in names if ANSWER.search(name) and classes.class_names(spellings[name])]
    if named:
        return max(named, key=lambda name: (name in two_classes, -len(spellings[name])))
    if is_rule:  # a hit log's other columns, such as a severity or an engine's score, are no votes
        two_classes = [name for name in two_classes if classes.are_usual(spellings[name])]
    if any(name.casefold().startswith("model") for name in sample.column_names):
        two_classes += [name for name in names if SCORE_NAME.search(name) and _holds_probabilities(sample[name])]
    varying = [name for name in two_classes if not guessing.is_constant_for_each(sample, id_column, name)]
    return next(iter(varying or _agreed_on(sample, id_column, names, is_rule) or two_classes), None)


def _agreed_on(sample: pa.Table, id_column: str, names: list[str], is_rule: bool) -> list[str]:
    """The columns of many classes on which the sources of one id differ at times, and agree more often than chance."""
    ids = as_strings(sample[id_column]).dictionary_encode().indices.to_numpy()
    order = np.argsort(ids, kind="stable")
    same_id = np.flatnonzero(np.diff(ids[order]) == 0)
    found = []
    for column in many_classes.candidates(sample.select(names)):
        first = replace(column, cells=column.cells[order[same_id]])
        second = replace(column, cells=column.cells[order[same_id + 1]])
        is_answer = not is_rule or CLASS_COLUMN.search(column.name)
        if len(column.classes) > 2 and is_answer and (first.cells != second.cells).any() and first.agrees_with(second):
            found.append(column.name)
    return found


def _who_by_values(sample: pa.Table, id_column: str) -> str | None:
    """The column with the fewest values that tells an id's rows apart."""
    counts = {}
    for name in sample.column_names:
        values = len(as_strings(sample[name]).unique())
        if name != id_column and guessing.count_pairs(sample, id_column, name) > 0.95 * len(sample) > 2 * values:
            counts[name] = values
    return min(counts, key=counts.__getitem__, default=None)


def _time_column(sample: pa.Table, names: list[str]) -> str | None:
    """The last such column, since exports give an answer's start before its end."""
    for name in reversed(names):
        if MOMENT_NAME.search(name) and not re.search(r"(?i)lead_time|seconds|duration|approv|reject|expir", name):
            with contextlib.suppress(InputError):
                if np.isfinite(read_moments(sample[name], name)).all():
                    return name
    return None


def _holds_probabilities(values: pa.ChunkedArray) -> bool:
    numbers, words = as_numbers(values)
    numbers = numbers[~np.isnan(numbers)]
    return not len(words) and bool(((numbers > 0) & (numbers < 1)).any() and ((numbers >= 0) & (numbers <= 1)).all())
