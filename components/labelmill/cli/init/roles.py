"""Gives each table that was found its role: the day's rows, more features, votes, gold, or none."""

import re
from dataclasses import dataclass, field

import pyarrow as pa

from labelmill.cli.init import classes, guessing, shapes
from labelmill.cli.init.draft import Keys
from labelmill.cli.init.shapes import Votes
from labelmill.cli.init.survey import MOMENT_NAME, Found
from labelmill.tables import find_column, ids
from labelmill_serving import InputError
from labelmill_serving.columns.lookalikes import ID_NAME

FEATURES_FILE = re.compile("feature|train|row")
HELD_OUT = re.compile(r"(?<![a-z])(test|valid(ation)?|dev|holdout)(?![a-z])")  # must never reach training
TRUE_LABELS = re.compile("answer|truth")
SURELY_VOTES = re.compile(r"(?<![a-z])votes\.")
TASK_ID = re.compile(r"(?i)^(hitid|_unit_id|id|task)$|task[ _]?id$")
TASK_INPUT = re.compile(r"(?i)^input[.:]")
MIN_OVERLAP = 0.5


@dataclass
class Joined:
    table: Found
    id_column: str
    keys: Keys = field(default_factory=dict)


@dataclass
class Roles:
    rows: Found  # the first table of features
    id_name: str | None
    columns: list[str] = field(default_factory=list)  # of a crowd tool's export: the task's own
    features: list[Joined] = field(default_factory=list)
    votes: list[Votes] = field(default_factory=list)
    gold: Joined | None = None


def choose_rows(found: list[Found]) -> Found | None:
    candidates = [table for table in found if guessing.role(table.sample, table.pattern) == "features"]
    return max(candidates, key=_rank_as_rows, default=None)


def assign_roles(rows: Found, others: list[Found], id_name: str | None) -> Roles:
    if roles := _crowd_export_alone(rows, id_name):
        id_name = roles.id_name
    else:
        id_name = id_name or _id_column(rows, others)
        roles = Roles(rows, id_name)
    if id_name is None:
        if any(guessing.role(table.sample, table.pattern) == "votes" for table in others):
            raise InputError(f"no column of distinct values joins {rows.pattern} to its votes. Name it with --id.")
        return roles

    votes = []
    gold = []
    for table in others:
        column = _join_column(rows, id_name, table)
        if column is None or _is_our_output(table.sample):
            continue
        if label := _gold_column(table, column):
            gold.append(Joined(table, column, {"label": label}))
        elif guess := shapes.guess_votes(table.by_day(MOMENT_NAME, 1) if rows.days else table, column):
            guess.keys = {"id": column} | guess.keys
            votes.append(guess)
        elif _adds_features(roles, id_name, Joined(table, column)):
            roles.features.append(Joined(table, column))
    roles.votes += _choose_votes(roles, id_name, votes)
    roles.gold = _choose_gold(rows, gold)
    return roles


def _rank_as_rows(table: Found) -> tuple[bool, int, int, int]:
    sample = table.sample
    who = shapes.who_column(sample)
    first = sample.column_names[0]
    logs_votes = who and (not guessing.is_unique(sample[first]) or shapes.VOTES_FILE.search(table.name))
    is_votes = logs_votes or (first != who and shapes.guess_votes(table, first))
    against = (shapes.VOTES_FILE, shapes.SCORES_FILE, HELD_OUT, TRUE_LABELS)
    by_name = bool(FEATURES_FILE.search(table.name)) - sum(bool(names.search(table.name)) for names in against)
    has_rules = bool(guessing.rule_columns(sample))
    return has_rules or not is_votes, len(table.days), by_name, sample.num_columns


def _crowd_export_alone(table: Found, id_name: str | None) -> Roles | None:
    """Where each answer's row repeats its task, one export gives both the features and the votes."""
    sample = table.sample
    repeating = [name for name in sample.column_names if not guessing.is_unique(sample[name])]
    id_name = id_name or next(filter(TASK_ID.search, repeating), None)
    if not shapes.is_crowd_export(sample) or id_name not in repeating or id_name is None:
        return None
    votes = shapes.guess_votes(table, id_name)
    if votes is None:
        return None
    label = votes.keys["label"]
    names = list(filter(TASK_INPUT.search, sample.column_names)) or [
        name
        for name in sample.column_names
        if not shapes.BOOKKEEPING.search(name) and not name.startswith(label) and name not in votes.keys.values()
    ]
    own = [name for name in names if name != id_name and guessing.is_constant_for_each(sample, id_name, name)]
    return Roles(table, id_name, columns=own, votes=[votes]) if own else None


def _id_column(rows: Found, others: list[Found]) -> str | None:
    """A column of distinct values that the votes share, or that is named like an id."""
    unique = [name for name in rows.sample.column_names if guessing.is_unique(rows.sample[name])]
    differing = [table for table in others if set(table.sample.column_names) != set(rows.sample.column_names)]
    shared = [name for name in unique if any(_by_name(name, table.sample) for table in differing)]
    named = list(filter(ID_NAME.search, unique))
    return next(iter([name for name in shared if name in named] or named or shared), None)


def _by_name(id_name: str, sample: pa.Table) -> str | None:
    return find_column(sample, id_name, f"Input.{id_name}", f"INPUT:{id_name}")


def _join_column(rows: Found, id_name: str, table: Found) -> str | None:
    """The table's column of ids: by its name, or else the one with the most of the rows' ids in it."""
    if column := _by_name(id_name, table.sample):
        return column
    day = max(rows.days & table.days, default=rows.latest)
    known = rows.ids_on(day, id_name)
    sample = table.sample_on(day) if day in table.days else table.sample
    matched = {}
    for name in filter(ID_NAME.search, sample.column_names):
        values = set(ids.spell(sample[name]).to_pylist())
        if len(values & known) >= MIN_OVERLAP * len(values) and not shapes.PERSON.search(name):
            matched[name] = (len(values & known) / len(values), len(values))
    return max(matched, key=matched.__getitem__, default=None) or find_column(table.sample, "id", "task")


def _overlaps(rows: Found, id_name: str, table: Found, column: str) -> bool:
    day = max(rows.days & table.days, default=None)
    if table.days and not day:
        return False
    ours = rows.ids_on(day or rows.latest, id_name)
    theirs = table.ids_on(day or table.latest, column)
    return len(ours & theirs) >= MIN_OVERLAP * min(len(ours), len(theirs))


def _is_our_output(sample: pa.Table) -> bool:
    """What `predict`, `labels` and `queue` wrote must not come back as votes or features."""
    names = set(sample.column_names)
    return {"score", "version"} <= names or {"label", "confidence", "score"} <= names


def _gold_column(table: Found, id_column: str) -> str | None:
    sample = table.sample
    is_named = "gold" in table.name
    rest = [name for name in sample.column_names if name not in (id_column, find_column(sample, "date"))]
    label = find_column(sample, "label")
    if is_named and not label:
        label = rest[0] if len(rest) == 1 else next(filter(guessing.LABEL_NAME.search, rest), None)
    if not label or not (is_named or rest == [label]):
        return None
    spellings = classes.count_spellings([sample[label]])
    return label if classes.are_usual(spellings) or classes.could_be_labels(spellings) else None


def _adds_features(roles: Roles, id_name: str, other: Joined) -> bool:
    """A table of other columns for the same ids. One with the same columns is another part, or another split."""
    table = other.table
    if any(names.search(table.name) for names in (HELD_OUT, TRUE_LABELS, SURELY_VOTES)):
        return False
    tables = [roles.rows, *(side.table for side in roles.features)]
    taken = {name for known in tables for name in known.sample.column_names}
    own = set(table.sample.column_names) - {other.id_column, table.date_column}
    if not own or own & taken or not guessing.is_unique(table.sample[other.id_column]):
        return False
    return _overlaps(roles.rows, id_name, table, other.id_column)


def _choose_votes(roles: Roles, id_name: str, candidates: list[Votes]) -> list[Votes]:
    """The likeliest table, and each other one that surely holds votes on the same rows."""

    def rank(votes: Votes) -> tuple[bool, bool, int, bool]:
        is_named = bool(shapes.VOTES_FILE.search(votes.table.name))
        return not HELD_OUT.search(votes.table.name), votes.is_certain, len(votes.table.days), is_named

    ranked = sorted(candidates, key=rank, reverse=True)
    has_votes = roles.votes or guessing.rule_columns(roles.rows.sample)
    chosen = ranked[:1] if ranked and (ranked[0].is_certain or not has_votes) and not roles.votes else []
    for votes in ranked[len(chosen) :]:
        is_safe = votes.is_certain and not HELD_OUT.search(votes.table.name)
        same_days = bool(votes.table.days) == bool(roles.rows.days)
        if is_safe and same_days and _overlaps(roles.rows, id_name, votes.table, votes.keys["id"]):
            chosen.append(votes)
    return chosen


def _choose_gold(rows: Found, candidates: list[Joined]) -> Joined | None:
    """True labels under some other name could be a test set's."""
    usable = [gold for gold in candidates if not re.search("test|answer", gold.table.pattern)]
    if rows.days and not rows.date_column:
        usable = [gold for gold in usable if gold.table.days]
    return max(usable, key=lambda gold: (len(gold.table.days), "gold" in gold.table.name), default=None)
