"""Which classes the gate judges, and what it says of the others."""

from collections.abc import Sequence

import numpy as np

from labelmill.metrics.auc import judged_classes
from labelmill.store.evaluation import MIN_GOLD, MIN_VOTED, Evaluation
from labelmill.store.matching import ClassChange, Matching

MOST_LABELS = 0.5  # the share of the gold that the judged classes must hold
SHOWN_NAMES = 5


def judged_among(classes: Sequence[int], labels: np.ndarray, keys: np.ndarray, least: int) -> list[int]:
    return [label for label in judged_classes(labels, keys, least) if label in classes]


def is_enough_gold(labels: np.ndarray, keys: np.ndarray, matching: Matching) -> bool:
    """Whether gold can judge two classes or more, and those hold most of it. -1 is no label."""
    if matching.now.count == 2:
        return min((labels == 0).sum(), (labels == 1).sum()) >= MIN_GOLD
    judged = judged_among(matching.shared, labels, keys, MIN_GOLD)
    return len(judged) >= 2 and np.isin(labels, judged).sum() >= MOST_LABELS * np.isin(labels, matching.shared).sum()


def gold_needed(evaluation: Evaluation) -> str:
    gold = evaluation.gold
    if not evaluation.has_many_classes:
        return (
            f"The gate needs {MIN_GOLD} gold labels of each class on rows that neither model trained on, and has "
            f"{gold.positive} positive and {gold.negative} negative."
        )
    return (
        f"The gate needs {MIN_GOLD} gold labels of each common class, and of two at least, on rows that neither model "
        f"trained on. It has {gold.total}, and {(gold.counts() >= MIN_GOLD).sum()} of the classes have that many."
    )


def unjudged_note(evaluation: Evaluation) -> str:
    if not evaluation.unjudged:
        return ""
    least = f"{MIN_GOLD} gold labels" if evaluation.metric == "gold_auc" else f"{MIN_VOTED} voted rows"
    return f"Not judged, with fewer than {least}: {quoted(evaluation.unjudged)}."


def change_note(change: ClassChange | None, deployed: str) -> str:
    """
    >>> change_note(ClassChange(added=["d"], removed=["c"], renamed={}, shared=2, is_flipped=False), "4")
    "Since version 4 the classes have changed: 'd' added; 'c' removed. The models are compared on the 2 they share."
    """
    if change is None:
        return ""
    parts = []
    if change.added:
        parts.append(f"{quoted(change.added)} added")
    if change.removed:
        parts.append(f"{quoted(change.removed)} removed")
    if change.renamed:
        parts.append(f"{quoted(list(change.renamed))} renamed to {quoted(list(change.renamed.values()))}")
    if change.is_flipped:
        parts.append("`score` is now the other class's")
    note = f"Since version {deployed} the classes have changed: {'; '.join(parts) or 'they are in another order'}."
    if not change.is_comparable:
        return f"{note} The models share too few to be compared."
    return f"{note} The models are compared on the {change.shared} they share."


def quoted(names: Sequence[str]) -> str:
    shown = ", ".join(map(repr, names[:SHOWN_NAMES]))
    return shown if len(names) <= SHOWN_NAMES else f"{shown} and {len(names) - SHOWN_NAMES} more"
