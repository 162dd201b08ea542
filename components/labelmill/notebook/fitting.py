"""`fit`: checks its arguments, has the steps run, and gathers what they found."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.errors import need_extras
from labelmill.labels.columns import with_ids
from labelmill.notebook.model import Model
from labelmill.notebook.project import Result, run_steps
from labelmill.notebook.task import Task
from labelmill.notebook.view import Summary
from labelmill.notebook.wording import reworded
from labelmill.store.reported import Rule
from labelmill.tables import find_column
from labelmill.tables.frames import in_library
from labelmill_serving.repository import METADATA_FILE, Metadata

RULE_SCHEMA = pa.schema(
    {"name": pa.string(), "votes_for": pa.string()}
    | dict.fromkeys(["coverage", "overlaps", "conflicts", "weight"], pa.float64())
    | {"gold_votes": pa.int64()}
    | dict.fromkeys(["gold_accuracy", "gold_low", "gold_high"], pa.float64())
)


def fit(
    features: Any,
    votes_or_rules: Any,
    gold: Any = None,
    *,
    id: Any = None,
    classes: Sequence[Any] | None = None,
    columns: Mapping[str, Any] | None = None,
    unvoted: Any = "ignore",
    seed: int = 0,
) -> Model:
    """Train a model on tables in memory, with the encoder, the learner and the export of `labelmill run`.

    There is no gate, so every row and all the gold are trained on. docs/notebook.md has the details.

    Args:
        features: A pandas, Polars or Arrow table.
        votes_or_rules: A table with a column of votes for each rule; a matrix of shape (rows, rules); or a list of
            rules, each a dict as in the config's `rules`, a function of a row, or a Snorkel labelling function.
            A vote is a class's name or position, and None or -1 is no vote.
        gold: True labels: a Series, an array or a list with gaps, or a table of the id and `label`.
        id: The column on which votes and gold are joined. It is no feature. By default `id`, if there is one.
        classes: The classes, in the order of their positions. By default, those of the votes and the gold.
        columns: As in the config, such as `{"text": ["title"], "ignore": ["refunded"]}`.
        unvoted: The class of a row with no votes, which must be the first. By default it has none.
        seed: The same seed and arguments give the same model.

    Raises:
        InputError: An argument was refused, or a rule failed. The message names it.

    Example:
        >>> link = {"name": "link", "column": "text", "regex": "https?://", "vote": "spam"}
        >>> fit(comments, [link, lambda row: "ham" if len(row.text) < 20 else None])  # doctest: +SKIP
        <labelmill.Model of ham, spam: 1,586 rows, 2 rules covering 38%, 0 gold labels>
    """
    need_extras("train", needed_by="labelmill.fit")
    with reworded():
        task = Task.of(features, votes_or_rules, gold, id=id, classes=classes, columns=columns, unvoted=unvoted)
        result = run_steps(task, seed)
    model = _model(task, result)
    for note in model.notes:
        warnings.warn(note, stacklevel=2)
    return model


def _model(task: Task, result: Result) -> Model:
    rows = task.features
    classes = task.classes
    names = classes.shown
    rules = pa.Table.from_pylist([_rule_row(rule, names) for rule in result.rules], RULE_SCHEMA)
    rule_table = in_library(rules, rows.frame.library)
    labels = classes.restore(result.labels)
    if rows.id and find_column(rows.table, rows.id):
        labels = with_ids(rows.id, rows.table[rows.id], dict(zip(labels.column_names, labels.columns, strict=True)))
    metadata = Metadata.model_validate_json(result.files[METADATA_FILE])
    counts = np.bincount(pc.index_in(labels["label"], classes.values), minlength=len(names))
    summary = Summary(
        rows=len(rows),
        voted=int(np.count_nonzero(result.labels["votes"])),
        gold=int((task.gold >= 0).sum()),
        labelled=dict(zip(names, counts.tolist(), strict=True)),
        columns={column.name: column.kind for column in metadata.columns},
        rules=rules.to_pylist(),
        notes=task.notes + result.notes,
        calibrated=metadata.calibrated,
    )
    return Model(
        files=result.files,
        rules=rule_table.set_index("name") if rows.frame.library == "pandas" else rule_table,
        labels=rows.frame.in_kind(labels),
        classes=classes,
        id=rows.id,
        summary=summary,
    )


def _rule_row(rule: Rule, classes: list[str]) -> dict[str, Any]:
    return rule.model_dump() | {"votes_for": ", ".join(classes[place] for place in rule.polarity)}
