"""The rows most worth a true label."""

import difflib
import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.labels.denoising import Denoiser
from labelmill.store.evaluation import MIN_GOLD, Evaluation
from labelmill.store.keys import is_among, set_aside
from labelmill.store.labels import Purpose
from labelmill.store.ledger import Request
from labelmill.store.rows import Rows
from labelmill_serving import InputError
from labelmill_serving.columns import as_shown
from labelmill_serving.outputs import by_class

POOL = 100_000
MIN_ROUND = 20
MAX_FIRST_ROUND = 100
MAX_FOR_CLASSES = 500
MIN_GAP = 0.02
COMMON = 0.9  # of the rows: a review asks for enough labels to judge the classes that hold this share


def most_informative(scores: np.ndarray, size: int, generator: np.random.Generator) -> np.ndarray:
    """Rows drawn in proportion to the model's uncertainty.

    The draw depends on the features alone. Choosing by the votes would bias the labels that the model learns from.
    """
    shares = by_class(scores)
    uncertainty = np.clip((shares * (1 - shares)).sum(axis=1) / 2, 1e-6, None)
    return np.argsort(generator.exponential(size=len(scores)) / uncertainty)[:size]


class Queue(NamedTuple):
    table: pa.Table  # a gold file with its labels left empty
    requests: list[Request]


def for_training_and_gate(denoiser: Denoiser, id_name: str, tuning: int, gate: int) -> Queue:
    """An id's hash decides which of the two it can serve."""
    generator = np.random.default_rng(denoiser.date.toordinal())
    rows = _unlabelled(denoiser)
    for_tuning = _for_tuning(denoiser, rows, tuning, generator)
    aside = rows.where(set_aside(rows.keys))  # no model has trained on these
    for_the_gate = _pick(aside, generator.permutation(len(aside))[:gate])
    return _queue(denoiser, id_name, {Purpose.TUNING: for_tuning, Purpose.GATE: for_the_gate}, generator)


def for_review(denoiser: Denoiser, id_name: str, trained_on: np.ndarray, tuning: int, gate: int) -> Queue:
    """A random sample of the rows that the gate can use, and so no bias. `trained_on` has the deployed model's keys.

    Rows that are set aside already come first. Any other is set aside by its label, and is then not trained on.
    """
    generator = np.random.default_rng(denoiser.date.toordinal())
    rows = _unlabelled(denoiser)
    for_tuning = _for_tuning(denoiser, rows, tuning, generator)
    pool = rows.where(set_aside(rows.keys, has_gold=True) & ~is_among(rows.keys, trained_on))
    order = np.lexsort((generator.random(len(pool)), ~set_aside(pool.keys)))
    return _queue(denoiser, id_name, {Purpose.TUNING: for_tuning, Purpose.REVIEW: _pick(pool, order[:gate])}, generator)


def for_rule(denoiser: Denoiser, id_name: str, rule: str, size: int) -> Queue:
    """A random sample of the rows that a rule votes on. Their labels measure that rule, and never reach the gate."""
    sources = denoiser.window.sources
    if rule not in sources:
        close = difflib.get_close_matches(rule, sources, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its rules are {', '.join(sources[:20])}."
        raise InputError(f"the window ending {denoiser.date} has no rule {rule!r}. {hint}")
    generator = np.random.default_rng(denoiser.date.toordinal())
    rows = _unlabelled(denoiser)
    pool = rows.where(rows.voted([rule]) & ~set_aside(rows.keys))
    order = np.lexsort((generator.random(len(pool)), set_aside(pool.keys, has_gold=True)))
    return _queue(denoiser, id_name, {Purpose.RULE + rule: _pick(pool, order[:size])}, generator)


def labels_to_settle(evaluation: Evaluation) -> int:
    """How many more labels a review is likely to take. Asking for too few only costs another round."""
    have = evaluation.gold.total
    evidence = evaluation.votes
    if evaluation.metric == "gold_auc" or evidence is None or evidence.today is None:
        return max(have // 2, MIN_ROUND)
    today = evidence.today
    classes = len(evaluation.classes) or 2
    rows = (
        evaluation.labels.counts(classes) if classes > 2 else np.array([today.rows - today.positives, today.positives])
    )
    for_the_classes = min(_labels_for_classes(rows / rows.sum(), evaluation.gold.counts(classes)), MAX_FOR_CLASSES)
    # An interval narrows with the square root of the rows, and must exclude the largest gap that any judge saw.
    gap = max(MIN_GAP, *(abs(comparison.lead) for comparison in [today, *evidence.fixed]))
    for_the_gap = min(today.rows * ((today.high - today.low) / 2 / gap) ** 2, MAX_FIRST_ROUND) - have
    return math.ceil(max(for_the_classes, for_the_gap, MIN_ROUND))


def _labels_for_classes(shares: np.ndarray, have: np.ndarray) -> float:
    """How many random rows are likely to bring the common classes up to the gold that the gate needs."""
    order = np.argsort(-shares)
    common = order[: max(2, int(np.searchsorted(shares[order].cumsum(), COMMON)) + 1)]
    lacking = np.maximum(MIN_GOLD - have[common], 0)
    return float(((lacking + np.sqrt(lacking)) / np.maximum(shares[common], 1e-6)).max())


def _unlabelled(denoiser: Denoiser) -> Rows:
    """The latest row of each id that has no label in the window."""
    rows = denoiser.window.rows
    return rows.where(_is_latest(rows) & ~is_among(rows.keys, rows.keys[rows.gold >= 0]))


def _for_tuning(denoiser: Denoiser, rows: Rows, size: int, generator: np.random.Generator) -> Rows:
    pool = rows.where(~set_aside(rows.keys, has_gold=True)).sample(POOL)
    return _pick(pool, most_informative(denoiser.scores(pool), size, generator))


def _queue(denoiser: Denoiser, id_name: str, picks: dict[str, Rows], generator: np.random.Generator) -> Queue:
    forms = []
    requests = []
    for purpose, rows in picks.items():
        shown = Purpose.GATE if purpose == Purpose.REVIEW else purpose
        forms.append(_form(rows, str(shown), id_name, denoiser))
        if len(rows):
            requests.append(Request(date=denoiser.date, purpose=purpose, keys=rows.keys.tolist()))
    table = pa.concat_tables(forms)
    return Queue(table.take(generator.permutation(len(table))), requests)  # so that a half-filled file is a fair sample


def _is_latest(rows: Rows) -> np.ndarray:
    """Which rows are the last of their id."""
    _, from_the_end = np.unique(rows.keys[::-1], return_index=True)
    latest = np.zeros(len(rows), bool)
    latest[len(rows) - 1 - from_the_end] = True
    return latest


def _pick(rows: Rows, places: np.ndarray) -> Rows:
    picked = np.zeros(len(rows), bool)
    picked[places] = True
    return rows.where(picked)


def _form(rows: Rows, purpose: str, id_name: str, denoiser: Denoiser) -> pa.Table:
    kinds = denoiser.kinds
    columns = {
        id_name: rows.ids(),
        "date": rows.dates(),
        "label": pa.nulls(len(rows), pa.string() if denoiser.classes else pa.int8()),
        "purpose": pa.repeat(purpose, len(rows)),
    }
    taken = {name.casefold() for name in columns}
    parts = [day.features(list(kinds), index) for day, index in rows.parts]
    for name, kind in kinds.items():
        heading = f"feature {name}" if name.casefold() in taken else name
        columns[heading] = pa.chunked_array([as_shown(part[name], kind) for part in parts])
    return pa.table(columns)
