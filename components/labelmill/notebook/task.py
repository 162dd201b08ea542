"""`fit`'s arguments, checked and put in one order of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from labelmill.config.schema import Columns
from labelmill.notebook.classes import Classes
from labelmill.notebook.features import Features
from labelmill.notebook.gold import GOLD, gold_cells, refuse_signs
from labelmill.notebook.rules import are_rules, rule_cells
from labelmill.notebook.voting import VOTES, check_classes_voted, vote_cells
from labelmill.notebook.wording import checking


@dataclass(frozen=True, kw_only=True)
class Task:
    features: Features
    inputs: pa.Table  # the columns to learn from
    classes: Classes
    votes: dict[str, np.ndarray]  # by rule: a class's position, or -1
    gold: np.ndarray  # likewise
    unvoted: str  # "ignore" or "negative"
    notes: list[str]

    @classmethod
    def of(
        cls,
        features: Any,
        votes_or_rules: Any,
        gold: Any = None,
        *,
        id: Any = None,
        classes: Any = None,
        columns: Any = None,
        unvoted: Any = "ignore",
    ) -> "Task":
        """The arguments are those of `fit`."""
        notes: list[str] = []
        with checking("columns"):
            declared = Columns.model_validate(columns)
        rows = Features.of(features, id, declared, notes)
        listed = None if classes is None else Classes.of(classes)
        gold_name, true_cells = gold_cells(gold, rows, notes)
        answers = {gold_name: true_cells} if gold_name else {}
        if are_rules(votes_or_rules):
            cells = rule_cells(votes_or_rules, rows, listed.names if listed else [])
        else:
            cells = vote_cells(votes_or_rules, rows, notes)
            answers |= cells

        places = {name: f"the rule {name!r} of {VOTES}" for name in cells}
        spellings = {places[name]: cells[name] for name in cells} | {GOLD: true_cells}
        known = listed or Classes.inferred(spellings, str(unvoted))
        row_names = rows.row_names
        votes = {name: known.read(cells[name], places[name], "vote", row_names) for name in cells}
        true_labels = known.read(true_cells, GOLD, "label", row_names)
        refuse_signs(true_cells, true_labels, len(known.values))
        unvoted = known.unvoted(str(unvoted))
        check_classes_voted(votes, known.names, unvoted, notes)
        return cls(
            features=rows,
            inputs=rows.inputs(answers, notes),
            classes=known,
            votes=votes,
            gold=true_labels,
            unvoted=unvoted,
            notes=notes,
        )
