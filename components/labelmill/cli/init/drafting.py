"""Turns the guesses into a commented config, and says what was guessed."""

import datetime as dt
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill import tables
from labelmill.cli.init import guessing
from labelmill.cli.init.layout import Series, find_series
from labelmill.config.dates import fill_date
from labelmill.tables import ids
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS, as_numbers, infer_kind

SAMPLE_ROWS = 20_000
MAX_TABLES = 50
HINTS = {"features": "feature|train|row", "votes": "vote|rule|lf", "gold": "gold"}


@dataclass
class Draft:
    """A guessed config, and what to tell the user about it.

    Args:
        lines: The config's lines of YAML.
        guesses: A sentence for each guess.
        warnings: A sentence for each thing that the user should check.
        days: The days that have both features and votes, in order.
        ready: False if the user has still to supply the votes.

    Example:
        >>> draft = Draft(lines=["data:"])
        >>> draft.set("window_days", 30, "train on this many days")
        >>> print("\\n".join(draft.lines))
        data:
          window_days: 30  # train on this many days
    """

    lines: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    days: list[dt.date] = field(default_factory=list)
    ready: bool = True

    def set(self, key: str, value: object, comment: str = "") -> None:
        """Add a setting to the section that `lines` ends in."""
        line = f"  {key}: {json.dumps(value, ensure_ascii=False)}"
        if comment:
            line += f"  # {comment}"
        self.lines.append(line)


class _Candidate(NamedTuple):
    """A table that was found, and the first rows of its latest day."""

    series: Series
    sample: pa.Table


def draft_config(paths: list[Path], base: Path, id_name: str | None = None, sources: list[str] | None = None) -> Draft:
    """Guess a config from the user's files. Nothing is written.

    Args:
        paths: The files, and folders to search for more.
        base: The folder that the config will be in. It names the model, and the config's paths are relative to it.
        id_name: The id column, in place of a guess.
        sources: The columns of the features table that hold votes, in place of a guess.

    Example:
        >>> draft = draft_config([Path("churn/data")], Path("churn"))  # doctest: +SKIP
        >>> draft.guesses[0]  # doctest: +SKIP
        'The features table is data/{date}/features.csv.'
    """
    draft = Draft()
    chosen = _choose_tables(find_series(paths, base), base, draft)
    features = chosen["features"]
    votes = chosen.get("votes")
    gold = chosen.get("gold")

    if id_name:
        _require_columns(features, [id_name])
    if sources:
        _require_columns(features, sources)
    id_name = id_name or guessing.id_column(features.sample, votes.sample if votes else None)
    if id_name is None and votes:
        raise InputError(
            f"no column of distinct values joins {features.series.pattern} to its votes. Name it with --id."
        )
    if not sources:
        sources = [] if votes else guessing.rule_columns(features.sample)
    days = features.series.days
    draft.days = sorted(days & votes.series.days if votes else days)

    name = re.sub(r"[^A-Za-z0-9_-]+", "-", base.name).strip("-_")[:60] or "model"
    draft.lines = [
        "# Guessed by `labelmill init`. Paths are relative to this file.",
        f"name: {json.dumps(name)}",
        "data:",
    ]
    _set_id(draft, id_name, sources)
    draft.set("features", features.series.pattern)
    _set_votes(draft, features, votes, sources)
    if gold:
        draft.set("gold", gold.series.pattern, "true labels that arrived that day")
    else:
        draft.lines.append('  # gold: "gold/{date}.csv"  # id,label: with true labels the gate measures the truth')
    if days:
        draft.set("window_days", 30, "train on this many days")
    else:
        draft.set("window_days", 1, "the path has no date")

    labels = guessing.majority(features.sample, sources) if sources else None
    if id_name and gold:
        labels = _gold_labels(features.sample[id_name], gold.sample, id_name)
    not_features = [id_name, *sources] if id_name else sources
    _set_columns(draft, features.sample.drop_columns(not_features), labels)
    return draft


def _require_columns(table: _Candidate, names: list[str]) -> None:
    columns = table.sample.column_names
    for name in names:
        if name not in columns:
            raise InputError(f"{table.series.pattern} has no column {name!r}. Its columns are {columns[:30]}.")


def _choose_tables(found: list[Series], base: Path, draft: Draft) -> dict[str, _Candidate]:
    """The likeliest table for each role."""
    by_role: dict[str, list[_Candidate]] = {}
    problems = []
    most_days_first = sorted(found, key=lambda series: -len(series.days))
    for series in most_days_first[:MAX_TABLES]:
        try:
            sample = _sample(series, base)
            role = guessing.role(sample, series.pattern)
            by_role.setdefault(role, []).append(_Candidate(series, sample))
        except InputError as error:
            problems.append(str(error))
    if "features" not in by_role:
        raise InputError(" ".join(problems[:2]) or "found no table of features. Name the files: labelmill init PATH.")

    dated = any(candidate.series.days for candidate in by_role["features"])
    chosen = {}
    for role, candidates in by_role.items():
        if best := _best_for(role, candidates, dated):
            chosen[role] = best
            draft.guesses.append(f"The {role} table is {best.series.pattern}.")
    used = {candidate.series.pattern for candidate in chosen.values()}
    unused = [series.pattern for series in found if series.pattern not in used]
    if unused:
        draft.warnings.append(f"Not used: {', '.join(unused[:8])}.")
    draft.warnings += problems[:3]
    return chosen


def _best_for(role: str, candidates: list[_Candidate], dated: bool) -> _Candidate | None:
    """The table with the most days, and then with a name that suits the role. `dated` is whether features have days."""

    def rank(candidate: _Candidate) -> tuple[int, bool]:
        named_for_role = bool(re.search(HINTS[role], candidate.series.pattern.lower()))
        return len(candidate.series.days), named_for_role

    if dated and role != "votes":
        candidates = [candidate for candidate in candidates if candidate.series.days]
    if role == "gold":
        # True labels under some other name could be a test set's, which must never reach training.
        candidates = [candidate for candidate in candidates if not re.search("test|answer", candidate.series.pattern)]
    return max(candidates, key=rank, default=None)


def _sample(series: Series, base: Path) -> pa.Table:
    pattern = fill_date(series.pattern, max(series.days, default=dt.date.today()))
    for file in tables.locate(pattern, base):
        for table in tables.read_batches(file):
            if len(table):
                _check_header(table, file)
                return table[:SAMPLE_ROWS]
    raise InputError(f"{pattern} has no rows.")


def _check_header(table: pa.Table, file: str) -> None:
    """A header that mixes numbers with other text is probably a row of data."""
    numeric_names = sum(map(_is_number, table.column_names))
    if table.num_columns / 5 <= numeric_names < table.num_columns:
        raise InputError(f"{file} seems to have no header: it starts with {table.column_names[:4]}. Add one.")


def _is_number(text: str) -> bool:
    _, unparsed = as_numbers(pa.array([text]))
    return not len(unparsed)


def _set_id(draft: Draft, id_name: str | None, sources: list[str]) -> None:
    if id_name:
        draft.set("id", id_name)
    elif sources:
        draft.set("id", tables.ROW_NUMBER, "no column is an id, so rows are numbered")
    else:
        draft.set("id", "id", "to be supplied")
    draft.guesses.append(f"The id is {id_name!r}." if id_name else "No column is a unique id.")


def _set_votes(draft: Draft, features: _Candidate, votes: _Candidate | None, sources: list[str]) -> None:
    if votes is None and not sources:
        draft.set("votes", "votes/{date}.csv" if features.series.days else "votes.csv", "to be supplied")
        draft.ready = False
        draft.warnings.append(
            "Found no votes. Add a column for each rule (1, 0, or -1 for no vote) and run `labelmill init --force`, "
            "naming them with --source if need be. Or save the id and those columns where data.votes points."
        )
        return
    if votes is None:
        votes = _Candidate(features.series, features.sample.select(sources))
    draft.set("votes", votes.series.pattern)
    if sources:
        draft.set("sources", sources, "the columns that hold votes; they are not features")
        listed = ", ".join(sources[:20])
        if len(sources) > 20:
            listed += ", ..."
        draft.guesses.append(f"The rule columns are {listed}.")
    spellings: set[str] = set()
    for name in votes.sample.column_names:
        if guessing.holds_votes(votes.sample[name]):
            spellings.update(guessing.spellings(votes.sample[name]))
    if not any(guessing.VOTES[text] == 0 for text in spellings):
        draft.set("unvoted", "negative", "no rule votes negative")
        draft.warnings.append(
            "No rule votes negative, so a row with no votes counts as negative. "
            "If -1 means negative, declare that in data.vote_values instead."
        )
    elif "-1" in spellings:
        draft.guesses.append("1 is positive, 0 is negative and -1 is no vote. If not, set data.vote_values.")


def _gold_labels(row_ids: pa.ChunkedArray, gold: pa.Table, id_name: str) -> np.ndarray:
    """Each row's gold label, or -1 if it has none."""
    gold_ids = gold[tables.find_column(gold, id_name, "id") or 0]
    labels = gold[tables.find_column(gold, "label") or 0]
    by_id = dict(zip(ids.spell(gold_ids).to_pylist(), guessing.spellings(labels), strict=True))
    spellings = [by_id.get(row_id, "") for row_id in ids.spell(row_ids).to_pylist()]
    return np.array([guessing.VOTES.get(text, -1) for text in spellings])


def _set_columns(draft: Draft, table: pa.Table, labels: np.ndarray | None) -> None:
    groups: dict[str, list[str]] = {group: [] for group in [*KINDS, "ignore"]}
    for name in table.column_names:
        if reason := guessing.reason_to_ignore(name, table[name], labels):
            draft.warnings.append(f"{name!r} {reason}. It is listed under columns.ignore.")
            groups["ignore"].append(name)
        elif kind := infer_kind(table[name]):
            groups[kind].append(name)
    draft.lines.append("columns:  # every feature must be known at the moment that you need a score")
    for group, names in groups.items():
        draft.set(group, names)
    counts = [f"{len(names)} {group}" for group, names in groups.items() if names]
    draft.guesses.append(f"Columns: {', '.join(counts)}.")
