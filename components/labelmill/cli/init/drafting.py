"""Turns the guesses into a commented config, and says what was guessed."""

import datetime as dt
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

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
    lines: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    days: list[dt.date] = field(default_factory=list)  # that have features and votes
    ready: bool = True  # false if the user has still to supply the votes

    def set(self, key: str, value: object, comment: str = "") -> None:
        self.lines.append(f"  {key}: {json.dumps(value, ensure_ascii=False)}" + f"  # {comment}" * bool(comment))


def draft_config(paths: list[Path], base: Path, id_name: str | None = None, sources: list[str] | None = None) -> Draft:
    """`base` is the folder that the config will be in. `id_name` and `sources` override guesses."""
    draft = Draft()
    chosen = _choose(find_series(paths, base), base, draft)
    (series, features), (vote_series, votes) = chosen["features"], chosen.get("votes", (None, None))
    for name in [*filter(None, [id_name]), *(sources or [])]:
        if name not in features.column_names:
            raise InputError(f"{series.pattern} has no column {name!r}. Its columns are {features.column_names[:30]}.")
    id_name = id_name or guessing.id_column(features, votes)
    if id_name is None and votes is not None:
        raise InputError(f"no column of distinct values joins {series.pattern} to its votes. Name it with --id.")
    sources = sources or ([] if votes is not None else guessing.rule_columns(features))
    draft.days = sorted(series.days & (vote_series or series).days)

    name = re.sub(r"[^A-Za-z0-9_-]+", "-", base.name).strip("-_")[:60] or "model"
    draft.lines = [
        "# Guessed by `labelmill init`. Paths are relative to this file.",
        f"name: {json.dumps(name)}",
        "data:",
    ]
    stand_in = (tables.ROW_NUMBER, "no column is an id, so rows are numbered") if sources else ("id", "to be supplied")
    draft.set("id", *((id_name,) if id_name else stand_in))
    draft.set("features", series.pattern)
    draft.guesses.append(f"The id is {id_name!r}." if id_name else "No column is a unique id.")
    _votes(draft, series, vote_series, votes if votes is not None else features.select(sources), sources)
    if "gold" in chosen:
        draft.set("gold", chosen["gold"][0].pattern, "true labels that arrived that day")
    else:
        draft.lines.append('  # gold: "gold/{date}.csv"  # id,label: with true labels the gate measures the truth')
    draft.set("window_days", *((30, "train on this many days") if series.days else (1, "the path has no date")))

    known = guessing.majority(features, sources) if sources else None
    if id_name and "gold" in chosen:
        known = _gold_of(features[id_name], chosen["gold"][1], id_name)
    _columns(draft, features.drop_columns([*filter(None, [id_name]), *sources]), known)
    return draft


def _choose(found: list[Series], base: Path, draft: Draft) -> dict[str, tuple[Series, pa.Table]]:
    """The likeliest table for each role."""
    by_role: dict[str, list[tuple[Series, pa.Table]]] = {}
    problems = []
    for series in sorted(found, key=lambda series: -len(series.days))[:MAX_TABLES]:
        try:
            sample = _sample(series, base)
            by_role.setdefault(guessing.role(sample, series.pattern), []).append((series, sample))
        except InputError as error:
            problems.append(str(error))
    if "features" not in by_role:
        raise InputError(" ".join(problems[:2]) or "found no table of features. Name the files: labelmill init PATH.")
    chosen, dated = {}, any(series.days for series, _ in by_role["features"])
    for role, options in by_role.items():
        fitting = [option for option in options if option[0].days or not dated or role == "votes"]
        # True labels under some other name could be a test set's, which must never reach training.
        fitting = [option for option in fitting if role != "gold" or not re.search("test|answer", option[0].pattern)]
        if fitting:
            chosen[role] = max(
                fitting, key=lambda o: (len(o[0].days), bool(re.search(HINTS[role], o[0].pattern.lower())))
            )
            draft.guesses.append(f"The {role} table is {chosen[role][0].pattern}.")
    unused = [series.pattern for series in found if all(series is not used for used, _ in chosen.values())]
    draft.warnings += [f"Not used: {', '.join(unused[:8])}."] * bool(unused) + problems[:3]
    return chosen


def _sample(series: Series, base: Path) -> pa.Table:
    pattern = fill_date(series.pattern, max(series.days, default=dt.date.today()))
    for file in tables.locate(pattern, base):
        table = next((batch for batch in tables.read_batches(file) if len(batch)), None)
        if table is not None:
            numbers = [name for name in table.column_names if not len(as_numbers(pa.array([name]))[1])]
            if table.num_columns / 5 <= len(numbers) < table.num_columns:
                raise InputError(f"{file} seems to have no header: it starts with {table.column_names[:4]}. Add one.")
            return table[:SAMPLE_ROWS]
    raise InputError(f"{pattern} has no rows.")


def _votes(draft: Draft, features: Series, series: Series | None, table: pa.Table, sources: list[str]) -> None:
    if series is None and not sources:
        draft.set("votes", "votes/{date}.csv" if features.days else "votes.csv", "to be supplied")
        draft.ready = False
        draft.warnings.append(
            "Found no votes. Add a column for each rule (1, 0, or -1 for no vote) and run `labelmill init --force`, "
            "naming them with --source if need be. Or save the id and those columns where data.votes points."
        )
        return
    draft.set("votes", (series or features).pattern)
    if sources:
        draft.set("sources", sources, "the columns that hold votes; they are not features")
        draft.guesses.append(f"The rule columns are {', '.join(sources[:20])}{', ...' * (len(sources) > 20)}.")
    cast = {
        text
        for name in table.column_names
        if guessing.holds_votes(table[name])
        for text in guessing.spellings(table[name])
    }
    if not any(guessing.VOTES[text] == 0 for text in cast):
        draft.set("unvoted", "negative", "no rule votes negative")
        draft.warnings.append(
            "No rule votes negative, so a row with no votes counts as negative. "
            "If -1 means negative, declare that in data.vote_values instead."
        )
    elif "-1" in cast:
        draft.guesses.append("1 is positive, 0 is negative and -1 is no vote. If not, set data.vote_values.")


def _gold_of(row_ids: pa.ChunkedArray, gold: pa.Table, id_name: str) -> np.ndarray:
    gold_ids, labels = (gold[tables.find_column(gold, *names) or 0] for names in ([id_name, "id"], ["label"]))
    by_id = dict(zip(ids.spell(gold_ids).to_pylist(), guessing.spellings(labels), strict=True))
    return np.array([guessing.VOTES.get(by_id.get(row, ""), -1) for row in ids.spell(row_ids).to_pylist()])


def _columns(draft: Draft, table: pa.Table, known: np.ndarray | None) -> None:
    groups: dict[str, list[str]] = {group: [] for group in [*KINDS, "ignore"]}
    for name in table.column_names:
        if reason := guessing.suspicion(name, table[name], known):
            draft.warnings.append(f"{name!r} {reason}. It is listed under columns.ignore.")
        if kind := "ignore" if reason else infer_kind(table[name]):
            groups[kind].append(name)
    draft.lines.append("columns:  # every feature must be known at the moment that you need a score")
    for group, names in groups.items():
        draft.set(group, names)
    draft.guesses.append(
        "Columns: " + ", ".join(f"{len(names)} {kind}" for kind, names in groups.items() if names) + "."
    )
