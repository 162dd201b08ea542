"""The `votes_or_rules` argument when it holds votes, and the checks on any votes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config.classes import MAX_CLASSES, UNNAMED
from labelmill.notebook.aligning import aligned
from labelmill.notebook.features import Features
from labelmill.tables.arrays import as_arrow
from labelmill.tables.frames import Frame, is_table
from labelmill_serving import InputError

VOTES = "votes_or_rules"


def vote_cells(given: Any, features: Features, notes: list[str]) -> dict[str, pa.Array]:
    """Each rule's votes as they are spelled, in the order of the features' rows."""
    frame = Frame.of(given, VOTES) if is_table(given) else _of_matrix(given)
    names = {name.casefold() for name in frame.table.column_names}
    if len(names) == 3 and names & {"source", "worker"} and names & {"label", "vote"} and len(frame) != len(features):
        raise InputError(f"{VOTES} seems to have a row for each vote. Pivot it, to a column for each source.")
    table = aligned(frame, features, notes, may_lack_rows=False)
    if not table.num_columns:
        raise InputError(f"{VOTES} has no column of votes. Give it one for each rule.")
    for name in table.column_names:
        is_shared = features.id is None and name in features.table.column_names
        if is_shared and not pa.types.is_nested(table[name].type) and _is_id(table[name]):
            raise InputError(f"{VOTES} and features both have the column {name!r}. If it is the id, pass id={name!r}.")
    read = tables.as_read(table, kinds=dict.fromkeys(table.column_names, ""), name=VOTES)
    for name in table.column_names:
        if name.strip() not in read.column_names:
            notes.append(f"Column {name!r} of {VOTES} is taken for saved row numbers, and left out.")
    return {name: read[name].combine_chunks() for name in read.column_names}


def _is_id(values: pa.ChunkedArray) -> bool:
    return len(pc.unique(values[:MAX_CLASSES])) == len(values[:MAX_CLASSES]) > 2


def _of_matrix(given: Any) -> Frame:
    """Snorkel's label matrix, whose rules have no names."""
    if not isinstance(given, np.ndarray | list | tuple):
        advice = " Put a single rule in a list." if callable(given) or isinstance(given, dict) else ""
        raise InputError(
            f"{VOTES} must be a table of votes, a NumPy matrix of shape (rows, rules), or a list of rules; got "
            f"{type(given).__name__}.{advice}"
        )
    matrix = given if isinstance(given, np.ndarray) and not isinstance(given, np.matrix) else np.array(given, object)
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"a matrix of votes must have the shape (rows, rules), and {VOTES} has {matrix.shape}.")
    return Frame(pa.table({numbered(place): as_arrow(votes) for place, votes in enumerate(matrix.T)}), VOTES)


def numbered(place: int) -> str:
    """The name of a rule that has none."""
    return f"rule_{place}"


def check_classes_voted(votes: dict[str, np.ndarray], classes: list[str], unvoted: str, notes: list[str]) -> None:
    names = classes or UNNAMED
    voted = np.any([labels >= 0 for labels in votes.values()], axis=0)
    if not voted.any():
        raise InputError(f"{VOTES} holds no votes: every rule abstains on every row.")
    seen = {int(label) for labels in votes.values() for label in np.unique(labels) if label >= 0}
    if unvoted != "ignore" and not voted.all():
        seen.add(0)
    if len(seen) == 1:
        advice = "Add a rule that votes for another."
        if seen != {0} and not voted.all():
            advice += f" Or, if a row with no votes is {names[0]!r}, pass unvoted={names[0]!r}."
        if not classes and seen == {1}:
            advice += " Negative is written 0: -1 is no vote."
        raise InputError(f"every vote is for one class ({names[seen.pop()]}). {advice}")
    if unseen := [repr(name) for place, name in enumerate(names) if place not in seen]:
        notes.append(f"No rule votes for {', '.join(unseen)}.")
