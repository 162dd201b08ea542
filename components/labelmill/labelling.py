"""Row by row: the denoised labels, one row's story, and the rows most worth a true label."""

import datetime as dt
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from labelmill import ids
from labelmill.denoising import Denoiser
from labelmill.window import Rows
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

CHUNK_CELLS = 4_000_000
POOL = 100_000


class Ballot(BaseModel):
    source: str
    vote: int
    weight: float  # its share of the row's votes


class Explanation(BaseModel):
    id: str
    date: dt.date
    votes: list[Ballot]
    score: float
    label: int
    confidence: float
    gold: int | None
    set_aside: bool
    features: dict[str, str]


def label_tables(denoiser: Denoiser, id_name: str) -> Iterator[pa.Table]:
    """Every row of the window, with its label."""
    everything = denoiser.window.rows
    size = max(CHUNK_CELLS // len(denoiser.sources), 1000)
    for start in range(0, len(everything), size):
        mask = np.zeros(len(everything), bool)
        mask[start : start + size] = True
        rows = everything.where(mask)
        votes, scores = rows.votes(denoiser.sources), denoiser.scores(rows)
        label, confidence = denoiser.labels(votes, scores, rows.gold)
        columns = [rows.ids(), rows.dates(), label, confidence, scores, (votes >= 0).sum(axis=1), rows.gold >= 0]
        yield pa.table(columns, names=[id_name, "date", "label", "confidence", "score", "votes", "gold"])


def explain(denoiser: Denoiser, row_id: str) -> Explanation:
    """The id's latest row in the window."""
    window = denoiser.window
    places = np.flatnonzero(window.rows.keys == ids.keys(ids.spell(pa.array([row_id])))[0])
    if not len(places):
        span = f"{window.days[0].date} to {denoiser.date}"
        raise InputError(f"no row from {span} has the id {row_id!r}. Check the id, or name its day with --date.")
    row = window.rows.where(np.arange(len(window.rows)) == places[-1])
    votes, scores, (day, index) = row.votes(denoiser.sources), denoiser.scores(row), row.parts[0]
    (label,), (confidence,) = denoiser.labels(votes, scores, row.gold)
    total = max(float(denoiser.tally(votes)[1][0]), 1e-12)
    cast = [
        Ballot(source=name, vote=vote, weight=denoiser.weights[vote, place] / total)
        for place, (name, vote) in enumerate(zip(denoiser.sources, votes[0].tolist(), strict=True))
        if vote >= 0
    ]
    features = day.features(list(denoiser.kinds), index)
    return Explanation(
        id=row_id,
        date=day.date,
        votes=sorted(cast, key=lambda ballot: -ballot.weight),
        score=scores[0],
        label=label,
        confidence=confidence,
        gold=row.gold[0] if row.gold[0] >= 0 else None,
        set_aside=window.set_aside(row)[0],
        features={name: as_strings(features[name])[0].as_py() for name in features.column_names},
    )


def most_informative(scores: np.ndarray, size: int, generator: np.random.Generator) -> np.ndarray:
    """Rows drawn in proportion to the model's doubt.

    The draw depends on the features alone. Choosing by the votes would bias the labels that the model learns from.
    """
    doubt = np.clip(scores * (1 - scores), 1e-6, None)
    return np.argsort(generator.exponential(size=len(scores)) / doubt)[:size]


def queue(denoiser: Denoiser, id_name: str, tuning: int, gate: int) -> pa.Table:
    """Unlabelled rows as a gold file with its labels left empty. An id's hash decides which purpose it can serve."""
    rows, generator = denoiser.window.rows, np.random.default_rng(denoiser.date.toordinal())
    latest = np.zeros(len(rows), bool)
    latest[len(rows) - 1 - np.unique(rows.keys[::-1], return_index=True)[1]] = True
    rows = rows.where(latest & (rows.gold < 0))
    pool = rows.where(~ids.set_aside(rows.keys, True)).sample(POOL)
    aside = rows.where(ids.set_aside(rows.keys))  # no model has trained on these
    picks = {
        "tuning": (pool, most_informative(denoiser.scores(pool), tuning, generator)),
        "gate": (aside, generator.permutation(len(aside))[:gate]),
    }
    forms = [
        _form(among.where(np.isin(np.arange(len(among)), picked)), purpose, id_name, list(denoiser.kinds))
        for purpose, (among, picked) in picks.items()
    ]
    table = pa.concat_tables(forms)
    return table.take(generator.permutation(len(table)))  # so that a half-filled file still has fair samples


def _form(rows: Rows, purpose: str, id_name: str, names: list[str]) -> pa.Table:
    own = {
        id_name: rows.ids(),
        "date": rows.dates(),
        "label": pa.nulls(len(rows), pa.int8()),
        "purpose": pa.repeat(purpose, len(rows)),
    }
    parts, taken = [day.features(names, index) for day, index in rows.parts], {name.casefold() for name in own}
    features = {
        f"feature {name}" if name.casefold() in taken else name: pa.chunked_array(
            [as_strings(part[name]) for part in parts]
        )
        for name in names
    }
    return pa.table(own | features)
