"""One stored row's votes, their weights, its score and what moved that."""

import datetime as dt
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from labelmill.config import Config
from labelmill.labels.denoising import Denoiser
from labelmill.labels.thresholds import threshold_in_use
from labelmill.store.keys import keys_of
from labelmill.store.rows import Rows
from labelmill.tables.ids import spell
from labelmill_serving import InputError
from labelmill_serving.columns import as_shown, feeds
from labelmill_serving.explaining import ColumnEffect, Explainer, WordEffect
from labelmill_serving.outputs import label_score, likeliest


class WeightedVote(BaseModel):
    source: str
    vote: int | str  # as every class here: its name, or 1 or 0 if it has none
    weight: float  # its share of the row's votes


class Explanation(BaseModel):
    id: str
    date: dt.date
    votes: list[WeightedVote]
    score: float  # as `predict` gives it
    predicted: str | None = None  # likewise its `label`
    class_scores: dict[str, float] | None = None  # with more than two classes
    version: str | None  # that gave the score
    label_version: str | None  # whose weights and score gave the label
    label: int | str
    confidence: float
    gold: int | str | None
    set_aside: bool
    features: dict[str, str]
    # As in `Explained`. A candidate that has no version yet has none of these.
    sha256: str | None = None
    flag: bool | None = None
    percentile: float | None = None
    explained_class: str | None = None
    base_score: float | None = None
    columns: list[ColumnEffect] = []
    words: list[WordEffect] = []


def explain(config: Config, row_id: str, date: dt.date | None = None, version: str | None = None) -> Explanation:
    """The id's latest row in the window, scored by `version`, by the `date`'s model, or else by the deployed one."""
    denoiser = Denoiser(config, date)
    window = denoiser.window
    (key,) = keys_of(spell(pa.array([row_id])))
    places = np.flatnonzero(window.rows.keys == key)
    if not len(places):
        span = f"{window.days[0].date} to {denoiser.date}"
        advice = "Check the id, or name its day with --date."
        if Path(row_id).suffix:
            advice += " To explain a file's rows, name it with --input."
        raise InputError(f"no row from {span} has the id {row_id!r}. {advice}")
    row = window.rows.where(np.arange(len(window.rows)) == places[-1])
    votes = row.votes(denoiser.sources)
    scores = denoiser.scores(row)
    labels, confidences = denoiser.labels(votes, scores, row.gold)
    classes = denoiser.classes
    chosen = version or (config.repository.history().deployed if date is None else None)
    version = chosen or denoiser.version
    if chosen:
        scorer = config.repository.scorer(chosen)
        scores = row.scores(scorer)
        classes = scorer.classes
    day, index = row.parts[0]
    features = day.features(list(denoiser.kinds), index)
    return Explanation(
        id=row_id,
        date=day.date,
        votes=_weighted_votes(denoiser, votes),
        score=label_score(scores)[0],
        predicted=classes[likeliest(scores)[0]] if classes else None,
        class_scores=dict(zip(classes, scores[0].tolist(), strict=True)) if scores.ndim == 2 else None,
        version=version,
        label_version=denoiser.version,
        label=_name(denoiser, labels[0]),
        confidence=confidences[0],
        gold=_name(denoiser, row.gold[0]) if row.gold[0] >= 0 else None,
        set_aside=window.set_aside(row)[0],
        features={name: as_shown(features[name], kind)[0].as_py() for name, kind in denoiser.kinds.items()},
        **(_effects(config, version, row) if version else {}),
    )


def _effects(config: Config, version: str, row: Rows) -> dict[str, Any]:
    explainer = Explainer(config.repository, version)
    columns = config.repository.metadata(version).columns
    inputs = feeds(row.raw([column.name for column in columns]), columns, strict=False)
    (found,) = explainer.explain(inputs, threshold_in_use(config, version))
    return found.model_dump(exclude={"score", "label"}) | {"sha256": explainer.sha256}


def _name(denoiser: Denoiser, label: int) -> int | str:
    return denoiser.classes[label] if denoiser.classes else int(label)


def _weighted_votes(denoiser: Denoiser, votes: np.ndarray) -> list[WeightedVote]:
    """The votes cast on one row, of shape (1, sources), heaviest first."""
    total = max(float(denoiser.tally(votes).sum()), 1e-12)
    cast = [
        WeightedVote(
            source=denoiser.sources[place], vote=_name(denoiser, vote), weight=denoiser.weights[vote, place] / total
        )
        for place, vote in enumerate(votes[0].tolist())
        if vote >= 0
    ]
    return sorted(cast, key=lambda vote: -vote.weight)
