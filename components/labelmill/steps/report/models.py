"""The models' figures, from the scores that the gate stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from labelmill.metrics.auc import CONFIDENCE, auc, interval, judged_classes
from labelmill.metrics.cutoffs import curves
from labelmill.metrics.shares import wilson_interval
from labelmill.store.evaluation import MIN_VOTED, Evaluation
from labelmill.store.rows import Rows
from labelmill.store.slots import Output
from labelmill.store.trained import SCORES
from labelmill.store.window import Window
from labelmill_serving.columns import KINDS, Kind
from labelmill_serving.outputs import label_score, likeliest

Table = list[dict[str, Any]]
RESAMPLES = 200
CURVE_POINTS = 120
SLICE_VALUES = 12
THRESHOLD_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)
ROUTED_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 1)  # with many classes, most rows are meant to be labelled


@dataclass(frozen=True)
class Scored:
    """The gate's rows, their labels, and each model's scores."""

    rows: Rows
    labels: np.ndarray
    scores: dict[str, np.ndarray]
    judged: list[int] | None = None  # of more than two classes, those that an AUC is the mean over

    @classmethod
    def read(cls, window: Window, evaluation: Output[Evaluation]) -> "Scored":
        stored = np.load(evaluation.folder / SCORES)
        result = evaluation.result
        scores = {name: stored[name] for name, value in result.auc.items() if value is not None}
        rows = window.for_the_gate[result.metric].where(stored["usable"])
        return cls(rows, stored["labels"], scores, result.judged)

    def models(self) -> Table:
        table = []
        for name, scores in self.scores.items():
            low, high = interval(self.labels, scores, self.rows.keys, resamples=RESAMPLES, classes=self.judged)
            table.append({"model": name, "auc": auc(self.labels, scores, self.judged), "low": low, "high": high})
        return table

    def leads(self, baselines: list[str]) -> dict[str, bool]:
        """The baselines whose AUC is above the student's, and whether by more than chance."""
        ours = self.scores["student"]
        our_auc = auc(self.labels, ours, self.judged) or 0
        leads = {}
        for name in baselines:
            if name in self.scores and (auc(self.labels, self.scores[name], self.judged) or 0) > our_auc:
                low, _ = interval(self.labels, self.scores[name], self.rows.keys, ours, RESAMPLES, self.judged)
                leads[name] = low > 0
        return leads

    def curves(self) -> Table:
        """Many classes have none: their figures are by class."""
        table: Table = []
        if self.judged is not None:
            return table
        for name, scores in self.scores.items():
            for curve, (x, y) in curves(scores, self.labels == 1).items():
                kept = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).astype(int))
                table += [{"model": name, "curve": curve, "x": float(x[i]), "y": float(y[i])} for i in kept]
        return table

    def distribution(self) -> Table:
        edges = np.linspace(0, 1, 21)
        shares = {
            name: np.histogram(label_score(scores), edges)[0] / len(scores)
            for name, scores in self._candidate_and_deployed().items()
        }
        return [
            {"score_from": round(edge, 2), **{name: shares[name][i] for name in shares}}
            for i, edge in enumerate(edges[:-1])
        ]

    def calibration(self) -> Table:
        scores, hits = self._claims("student")
        share = "positive_share" if self.judged is None else "right_share"
        bins = np.array_split(np.argsort(scores), int(np.clip(len(scores) // 30, 2, 10)))
        return [
            {"rows": len(rows), "mean_score": float(scores[rows].mean()), share: hits[rows].mean()} for rows in bins
        ]

    def thresholds(self, model: str) -> Table:
        scores, is_hit = self._claims(model)
        to_find = is_hit.sum() if self.judged is None else len(is_hit)
        shares = THRESHOLD_SHARES if self.judged is None else ROUTED_SHARES
        thresholds = {round(float(np.quantile(scores, 1 - share)), 4) for share in shares}
        table = []
        for threshold in sorted(thresholds, reverse=True):
            if (flagged := scores >= threshold).sum() >= 5:
                hits = int(is_hit[flagged].sum())
                precision_low, precision_high = wilson_interval(hits, int(flagged.sum()), CONFIDENCE)
                recall_low, recall_high = wilson_interval(hits, int(to_find), CONFIDENCE)
                table.append(
                    {
                        "threshold": threshold,
                        "flagged": flagged.mean(),
                        "precision": hits / flagged.sum(),
                        "recall": hits / to_find,
                        "gold_rows": len(scores),
                        "flagged_rows": int(flagged.sum()),
                        "hits": hits,
                        "to_find": int(to_find),
                        "precision_low": precision_low,
                        "precision_high": precision_high,
                        "recall_low": recall_low,
                        "recall_high": recall_high,
                    }
                )
        return table

    def slices(self, kinds: dict[str, Kind], declared: list[str]) -> Table:
        table = []
        for column, kind in kinds.items():
            cleaned = self.rows.features({column: kind}, declared)[column]
            for value, rows in groups(KINDS[kind].for_groups(cleaned), measure=KINDS[kind].group_measure).items():
                counts = {"rows": int(rows.sum())}
                judged = None
                if self.judged is None:
                    counts["positives"] = int(self.labels[rows].sum())
                else:
                    in_slice = judged_classes(self.labels[rows], self.rows.keys[rows], MIN_VOTED)
                    judged = [label for label in in_slice if label in self.judged]
                aucs = {
                    name: auc(self.labels[rows], scores[rows], judged)
                    for name, scores in self._candidate_and_deployed().items()
                }
                if rows.any():
                    table.append({"column": column, "value": value, **counts, **aucs})
        return table

    def _claims(self, model: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `score`, and whether the row has the class that it is for."""
        scores = self.scores[model]
        return label_score(scores), self.labels == (1 if scores.ndim == 1 else likeliest(scores))

    def _candidate_and_deployed(self) -> dict[str, np.ndarray]:
        return {name: self.scores[name] for name in ("student", "deployed") if name in self.scores}


def groups(column: pa.ChunkedArray, bins: int = 4, measure: str = "") -> dict[str, np.ndarray]:
    """Masks for a column's commonest values, or for its quantiles if it is numeric and varied.

    Their names begin with `measure`.
    """
    values = column.to_numpy()
    missing = column.is_null().to_numpy()
    distinct, counts = np.unique(values[~missing], return_counts=True)
    if values.dtype != object and len(distinct) > SLICE_VALUES:
        edges = np.unique(np.quantile(values[~missing], np.linspace(0, 1, bins + 1), method="nearest"))
        place = np.where(missing, -1, np.searchsorted(edges[1:-1], values, "right"))
        masks = {f"{_short(edges[i])} to {_short(edges[i + 1])}": place == i for i in range(len(edges) - 1)}
    else:
        common = distinct[np.argsort(-counts, kind="stable")[:SLICE_VALUES]]
        masks = {value if values.dtype == object else f"{value:g}": values == value for value in common}
    if measure:
        masks = {f"{measure} {name}": mask for name, mask in masks.items()}
    rest = ~np.any([missing, *masks.values()], axis=0)
    return masks | {name: mask for name, mask in {"(other)": rest, "(missing)": missing}.items() if mask.any()}


def _short(number: float) -> str:
    return f"{number:.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
