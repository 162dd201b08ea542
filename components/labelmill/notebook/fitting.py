"""`fit`: checks its arguments, has the steps run, and gathers what they found."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.config.schema import Columns
from labelmill.errors import need_extras
from labelmill.labels.columns import with_ids
from labelmill.notebook.classes import Classes
from labelmill.notebook.features import Features
from labelmill.notebook.gold import GOLD, gold_cells, refuse_signs
from labelmill.notebook.model import Model
from labelmill.notebook.rules import are_rules, rule_cells
from labelmill.notebook.task import Result, Task
from labelmill.notebook.view import Summary
from labelmill.notebook.voting import VOTES, check_classes_voted, vote_cells
from labelmill.notebook.wording import checking, reworded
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
        >>> rules = [{"name": "link", "column": "text", "regex": "https?://", "vote": "spam"}, is_short]  # doctest: +SKIP
        >>> fit(comments, rules)  # doctest: +SKIP
        <labelmill.Model of ham, spam: 1,586 rows, 2 rules covering 38%, 0 gold labels>
    """
    need_extras("train", needed_by="labelmill.fit")
    from labelmill.notebook.project import run_steps  # it imports SciPy, and in time TensorFlow

    notes: list[str] = []
    with reworded():
        with checking("columns"):
            declared = Columns.model_validate(columns)
        rows = Features.of(features, id, declared, notes)
        named = None if classes is None else Classes.of(classes)
        task, named = _task(rows, votes_or_rules, gold, named, str(unvoted), seed, notes)
        result = run_steps(task, notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return _model(result, task, rows, named, notes)


def _task(
    rows: Features, votes_or_rules: Any, gold: Any, classes: Classes | None, unvoted: str, seed: int, notes: list[str]
) -> tuple[Task, Classes]:
    gold_name, true_cells = gold_cells(gold, rows, notes)
    if are_rules(votes_or_rules):
        cells = rule_cells(votes_or_rules, rows, classes.names if classes else [])
        answers = {}
    else:
        cells = vote_cells(votes_or_rules, rows, notes)
        answers = cells
    places = {name: f"{VOTES}, rule {name!r}" for name in cells}
    classes = classes or Classes.inferred({places[name]: cells[name] for name in cells} | {GOLD: true_cells}, unvoted)
    unvoted = classes.unvoted(unvoted)
    row_names = rows.row_names
    votes = {name: classes.read(cells[name], places[name], "vote", row_names) for name in cells}
    true_labels = classes.read(true_cells, GOLD, "label", row_names)
    refuse_signs(true_cells, true_labels, len(classes.values))
    check_classes_voted(votes, classes.names, unvoted, notes)
    inputs = rows.inputs(answers | ({gold_name: true_cells} if gold_name else {}), notes)
    task = Task(
        features=inputs,
        votes=votes,
        gold=true_labels,
        classes=classes.names,
        columns=rows.declared_among(inputs.column_names),
        unvoted=unvoted,
        seed=seed,
    )
    return task, classes


def _model(result: Result, task: Task, rows: Features, classes: Classes, notes: list[str]) -> Model:
    names = classes.names or ["0", "1"]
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
        notes=notes,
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
