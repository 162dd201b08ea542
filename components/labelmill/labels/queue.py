"""The rows most worth a true label."""

import numpy as np
import pyarrow as pa

from labelmill.labels.denoising import Denoiser
from labelmill.store.keys import set_aside
from labelmill.store.rows import Rows
from labelmill_serving.columns import as_strings

POOL = 100_000


def most_informative(scores: np.ndarray, size: int, generator: np.random.Generator) -> np.ndarray:
    """Rows drawn in proportion to the model's uncertainty.

    The draw depends on the features alone. Choosing by the votes would bias the labels that the model learns from.
    """
    uncertainty = np.clip(scores * (1 - scores), 1e-6, None)
    return np.argsort(generator.exponential(size=len(scores)) / uncertainty)[:size]


def queue(denoiser: Denoiser, id_name: str, tuning: int, gate: int) -> pa.Table:
    """Unlabelled rows as a gold file with its labels left empty. An id's hash decides which purpose it can serve."""
    generator = np.random.default_rng(denoiser.date.toordinal())
    rows = denoiser.window.rows
    rows = rows.where(_is_latest(rows) & (rows.gold < 0))
    pool = rows.where(~set_aside(rows.keys, has_gold=True)).sample(POOL)
    aside = rows.where(set_aside(rows.keys))  # no model has trained on these
    for_tuning = _pick(pool, most_informative(denoiser.scores(pool), tuning, generator))
    for_the_gate = _pick(aside, generator.permutation(len(aside))[:gate])
    names = list(denoiser.kinds)
    table = pa.concat_tables([_form(for_tuning, "tuning", id_name, names), _form(for_the_gate, "gate", id_name, names)])
    return table.take(generator.permutation(len(table)))  # so that a half-filled file still has fair samples


def _is_latest(rows: Rows) -> np.ndarray:
    """Which rows are the last of their id."""
    _, from_the_end = np.unique(rows.keys[::-1], return_index=True)
    latest = np.zeros(len(rows), bool)
    latest[len(rows) - 1 - from_the_end] = True
    return latest


def _pick(rows: Rows, places: np.ndarray) -> Rows:
    return rows.where(np.isin(np.arange(len(rows)), places))


def _form(rows: Rows, purpose: str, id_name: str, names: list[str]) -> pa.Table:
    columns = {
        id_name: rows.ids(),
        "date": rows.dates(),
        "label": pa.nulls(len(rows), pa.int8()),
        "purpose": pa.repeat(purpose, len(rows)),
    }
    taken = {name.casefold() for name in columns}
    parts = [day.features(names, index) for day, index in rows.parts]
    for name in names:
        heading = f"feature {name}" if name.casefold() in taken else name
        columns[heading] = pa.chunked_array([as_strings(part[name]) for part in parts])
    return pa.table(columns)
