"""Turns the guesses into a commented config, and says what was guessed."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from labelmill import tables
from labelmill.cli.init import classes, guessing
from labelmill.cli.init.draft import Draft, Keys, listed
from labelmill.cli.init.examples import add_examples
from labelmill.cli.init.layout import find_series
from labelmill.cli.init.roles import Joined, Roles, assign_roles, choose_rows
from labelmill.cli.init.survey import Found, survey
from labelmill.cli.init.voting import rules_among_features, set_votes, table_keys
from labelmill.config.inputs import known_encoding
from labelmill.config.spellings import Meanings, VoteValues
from labelmill.tables import ids
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS, infer_kind

TEXT_ENCODER = "Xenova/all-MiniLM-L6-v2"
ENCODER_NOTE = "often more accurate; adds a download and milliseconds a row (docs/text-encoders.md)"


def draft_config(
    paths: list[Path],
    base: Path,
    id_name: str | None = None,
    sources: list[str] | None = None,
    *,
    encoding: str | None = None,
) -> Draft:
    """Guess a config from the user's files. Nothing is written.

    Args:
        paths: The files, and folders to search for more.
        base: The folder that the config will be in. It names the model, and the config's paths are relative to it.
        id_name: The id column, in place of a guess.
        sources: The columns of the features table that hold votes, in place of a guess.
        encoding: That of the text files, if it is not Unicode or Windows-1252.

    Example:
        >>> draft = draft_config([Path("churn/data")], Path("churn"))  # doctest: +SKIP
        >>> draft.guesses[0]  # doctest: +SKIP
        'The features table is data/{date}/features.csv.'
    """
    series = find_series(paths, base)
    found, problems = survey(series, base, encoding and known_encoding(encoding))
    rows = choose_rows(found)
    if rows is None:
        raise InputError(" ".join(problems[:2]) or "found no table of features. Give init the paths of your files.")
    _require_columns(rows, [*filter(None, [id_name]), *(sources or [])])
    roles = assign_roles(rows, [table for table in found if table is not rows], id_name)
    sources = rules_among_features(roles, sources or [])

    name = re.sub(r"[^A-Za-z0-9_-]+", "-", base.name).strip("-_")[:60] or "model"
    heading = "# Guessed by `labelmill init`. Paths are relative to this file."
    draft = Draft(lines=[heading, f"name: {json.dumps(name)}", "data:"])
    _set_id(draft, roles.id_name, is_one_table=bool(sources) or not roles.votes)
    if encoding:
        draft.set("encoding", encoding)
    _set_features(draft, roles)
    meanings = set_votes(draft, roles)
    labels = guessing.majority(rows.sample.select(sources), meanings) if sources else None
    if roles.gold:
        labels = _set_gold(draft, roles, roles.gold, meanings)
    else:
        _offer_gold(draft, roles)
    _set_days(draft, roles)
    columns = _set_columns(draft, roles, sources, labels)
    if not roles.votes:
        draft.needs_rules = True
        add_examples(draft, columns)

    used = [rows, *(each.table for each in [*roles.features, *roles.votes, roles.gold] if each)]
    if unused := [each.pattern for each in series if each.pattern not in {table.pattern for table in used}]:
        draft.warnings.append(f"Not used: {listed(unused, 8)}.")
    draft.warnings += problems[:3]
    return draft


def _require_columns(table: Found, names: list[str]) -> None:
    columns = table.sample.column_names
    for name in names:
        if name not in columns:
            raise InputError(f"{table.pattern} has no column {name!r}. Its columns are {columns[:30]}.")


def _set_id(draft: Draft, id_name: str | None, is_one_table: bool) -> None:
    if id_name:
        draft.set("id", id_name)
    elif is_one_table:
        draft.set("id", tables.ROW_NUMBER, "no column is an id, so rows are numbered")
    else:
        draft.set("id", "id", "to be supplied")


def _set_features(draft: Draft, roles: Roles) -> None:
    first: Keys = {"path": roles.rows.pattern}
    if roles.columns:
        first["columns"] = roles.columns
    more = [table_keys(roles, side.table, {"id": side.id_column}) for side in roles.features]
    draft.set_tables("features", [first, *more], "the first has the rows, and the others are joined" if more else "")
    draft.guesses.append(f"The features table is {roles.rows.pattern}.")
    if more:
        draft.guesses.append(f"Joined to it on the id: {listed([keys['path'] for keys in more])}.")
    draft.guesses.append(f"The id is {roles.id_name!r}." if roles.id_name else "No column is a unique id.")


def _set_gold(draft: Draft, roles: Roles, gold: Joined, meanings: Meanings) -> np.ndarray:
    """Returns the label of each row of the features' sample, or -1 if it has none."""
    column = gold.table.sample[gold.keys["label"]]
    keys: Keys = {"path": gold.table.pattern}
    if gold.id_column.casefold() not in (str(roles.id_name).casefold(), "id"):
        keys["id"] = gold.id_column
    if gold.keys["label"].casefold() != "label":
        keys |= gold.keys
    spellings = classes.count_spellings([column])
    if not draft.classes and classes.are_usual(spellings):
        meanings = classes.USUAL
    if values := None if draft.classes else _gold_values(spellings, meanings):
        keys["values"] = values
        meanings = VoteValues.model_validate(values).vocabulary().meanings
        draft.warnings.append(f"In the gold, {classes.describe(values)}. Swap them if that is wrong.")
    draft.set_tables("gold", [keys], "true labels")
    draft.guesses.append(f"The gold table is {gold.table.pattern}.")
    gold_ids = ids.spell(gold.table.sample[gold.id_column]).to_pylist()
    by_id = dict(zip(gold_ids, guessing.as_labels(column, meanings), strict=True))
    return np.array([by_id.get(row_id, -1) for row_id in ids.spell(roles.rows.sample[roles.id_name]).to_pylist()])


def _offer_gold(draft: Draft, roles: Roles) -> None:
    label = next(filter(guessing.LABEL_NAME.search, roles.rows.sample.column_names), None)
    if label and roles.id_name and not roles.votes:
        keys = json.dumps({"path": roles.rows.pattern, "label": label}, ensure_ascii=False)
        draft.lines.append(f"  # gold: {keys}  # if that column holds true labels; it may have gaps")
        draft.guesses.append(f"If {label!r} holds true labels, remove the # before data.gold to measure rules by them.")
    else:
        path = "gold/{date}.csv" if roles.rows.days else "gold.csv"
        draft.lines.append(f'  # gold: "{path}"  # id,label: with true labels the gate measures the truth')


def _gold_values(spellings: Counter[str], meanings: Meanings) -> classes.Values | None:
    """For gold of two classes, unless the `meanings` of the votes serve."""
    if set(spellings) - {""} == {"1", "-1"}:
        return {"positive": ["1"], "negative": ["-1"], "abstain": []}
    is_known = classes.are_usual(spellings) or set(spellings) <= set(meanings)
    return None if is_known or len(classes.class_names(spellings)) != 2 else classes.guess_values(spellings)


def _set_days(draft: Draft, roles: Roles) -> None:
    rows = roles.rows
    awaited = [side.table for side in roles.features] + [votes.table for votes in roles.votes[:1]]
    draft.days = sorted(rows.days.intersection(*(table.days for table in awaited if table.days)))
    if rows.date_column:
        draft.set("date", rows.date_column, "the column that gives each row's day")
        draft.guesses.append(
            f"It holds {len(rows.days)} days, by the column {rows.date_column!r}. "
            "To train on all its rows at once, remove data.date."
        )
    if rows.days:
        draft.set("window_days", 30, "train on this many days")
    else:
        draft.set("window_days", 1, "the path has no date")


def _set_columns(
    draft: Draft, roles: Roles, sources: list[str], labels: np.ndarray | None
) -> dict[str, dict[str, pa.ChunkedArray]]:
    """Returns each kind's samples, by their names."""
    rows = roles.rows
    not_features = {roles.id_name, rows.date_column, *sources}
    columns = [(name, rows.sample, labels) for name in roles.columns or rows.sample.column_names]
    for side in roles.features:
        not_features |= {side.id_column, side.table.date_column}
        columns += [(name, side.table.sample, None) for name in side.table.sample.column_names]
    groups: dict[str, dict[str, pa.ChunkedArray]] = {group: {} for group in [*KINDS, "ignore"]}
    for name, sample, known in columns:
        if name in not_features:
            continue
        values = guessing.once_for_each_id(sample, str(roles.id_name), name) if roles.columns else sample[name]
        if reason := guessing.reason_to_ignore(name, values, None if roles.columns else known, draft.classes):
            draft.warnings.append(f"{name!r} {reason}. It is listed under columns.ignore.")
            groups["ignore"][name] = values
        elif kind := infer_kind(values):
            groups[kind][name] = values
    draft.lines.append("columns:  # every feature must be known at the moment that you need a score")
    for group, names in groups.items():
        draft.set(group, list(names))
    counts = [f"{len(names)} {group}" for group, names in groups.items() if names]
    draft.guesses.append(f"Columns: {', '.join(counts)}.")
    if groups["text"]:
        draft.lines.append(f"  # text_encoder: {TEXT_ENCODER}  # {ENCODER_NOTE}")
        draft.guesses.append(
            "A pretrained text encoder often scores better, and costs a download and time for each row. "
            "To use one, remove the # before columns.text_encoder."
        )
    return groups
