"""Applies the config's rules to a table's rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import regex

from labelmill.config.classes import place_of
from labelmill.config.rules import Rule
from labelmill_serving.columns import Kind, as_strings


def apply_rules(
    rules: Sequence[Rule],
    table: pa.Table,
    *,
    ids: pa.Array,
    classes: Sequence[str],
    kinds: Mapping[str, Kind],
    folder: Path,
    where: str,
) -> dict[str, np.ndarray]:
    """Each rule's votes by its name, as int8: a class's position, or -1.

    `table` has the raw values, and `kinds` the columns' kinds that are known. Python files are looked for in `folder`.
    `where` names the rows in messages.
    """
    votes = {}
    for rule in rules:
        if rule.where:
            fires = duckdb.from_arrow(table).select(f"coalesce({rule.where}, false)").to_arrow_table()[0].to_numpy()
        else:
            words = "|".join(map(regex.escape, rule.words))
            pattern = regex.compile(rule.regex or rf"(?i)(?<!\w)(?:{words})(?!\w)")
            fires = np.array([bool(pattern.search(text)) for text in as_strings(table[rule.column]).to_pylist()])
        place = place_of(str(rule.vote), classes)
        votes[str(rule.name)] = np.where(fires, int(str(rule.vote)) if place is None else place, -1).astype(np.int8)
    return votes
