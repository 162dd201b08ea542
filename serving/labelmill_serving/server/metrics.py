"""What `/metrics` exposes."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from labelmill_serving.outputs import label_score, likeliest
from labelmill_serving.server.deployment import Deployment, Model

SCORE_EDGES = np.linspace(0.05, 0.95, 19).round(2)
LATENCY_EDGES = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Rows are tallied a batch at a time, and turned into Prometheus's types only when scraped."""

    def __init__(self, deployment: Deployment) -> None:
        self.registry = CollectorRegistry()
        self._deployment = deployment
        self._lock = threading.Lock()
        self._requests: Counter[tuple[str, int]] = Counter()
        self._missing: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()
        self._buckets: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(SCORE_EDGES) + 1))  # by version
        self._sums: dict[str, float] = defaultdict(float)
        self._labels: dict[str, tuple[list[str], np.ndarray]] = {}  # by version: its classes, and their rows
        latency = Histogram(
            "labelmill_request_seconds", "Time to answer.", ["route"], registry=self.registry, buckets=LATENCY_EDGES
        )
        self._latency = {route: latency.labels(route) for route in ("infer", "predict")}
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._latency[route].observe(seconds)

    def scored(self, model: Model, numbers: np.ndarray, others: dict[str, np.ndarray], scores: np.ndarray) -> None:
        """`numbers` has a row for each numeric column, in the model's order. `others` has the rest, by input."""
        given = label_score(scores)
        buckets = np.bincount(SCORE_EDGES.searchsorted(given), minlength=len(SCORE_EDGES) + 1)
        with self._lock:
            self._buckets[model.version] += buckets
            self._sums[model.version] += float(given.sum())
            if classes := model.scorer.classes:
                _, label_counts = self._labels.setdefault(model.version, (classes, np.zeros(len(classes), int)))
                label_counts += np.bincount(likeliest(scores), minlength=len(classes))
            is_missing = np.isnan(numbers)
            if is_missing.any():
                numeric = [column.name for column in model.scorer.columns if column.type.holds_numbers]
                counts = is_missing.sum(axis=1).tolist()
                self._missing.update(dict(zip(numeric, counts, strict=True)))
            for name, array in others.items():
                column, categories = model.vocabularies[name]
                if array.dtype != object:
                    self._missing[column] += int(np.isnan(array).all(axis=tuple(range(1, array.ndim))).sum())
                    continue
                values = array.tolist()
                if categories is None:
                    self._missing[column] += values.count("")
                elif not categories.issuperset(values):
                    self._missing[column] += values.count("")
                    unseen = set(values) - categories - {""}
                    self._unseen[column] += sum(map(unseen.__contains__, values))

    def collect(self) -> Iterator[Metric]:
        deployment = self._deployment
        serving = GaugeMetricFamily("labelmill_model_version", "The version that is serving.", labels=["model"])
        if model := deployment.current:
            serving.add_metric([model.name], int(model.version))
        yield serving
        yield GaugeMetricFamily(
            "labelmill_model_behind", "1 while the deployed version fails to load.", bool(deployment.problem)
        )
        yield CounterMetricFamily("labelmill_load_failures", "Versions that failed to load.", deployment.failed_loads)
        requests = CounterMetricFamily("labelmill_requests", "Requests for scores.", labels=["route", "status"])
        for (route, status), count in list(self._requests.items()):
            requests.add_metric([route, str(status)], count)
        yield requests
        scores = HistogramMetricFamily("labelmill_score", "The scores given.", labels=["version"])
        labels = CounterMetricFamily("labelmill_labels", "The labels given.", labels=["version", "label"])
        missing = CounterMetricFamily("labelmill_missing_values", "Null or empty values.", labels=["column"])
        unseen = CounterMetricFamily(
            "labelmill_unseen_categories", "Values the model does not know.", labels=["column"]
        )
        edges = [*map(str, SCORE_EDGES), "+Inf"]
        columns = model.scorer.columns if model else []
        with self._lock:
            for version, counts in self._buckets.items():
                cumulative = list(zip(edges, counts.cumsum(), strict=True))
                scores.add_metric([version], cumulative, self._sums[version])
            for version, (classes, counts) in self._labels.items():
                for name, count in zip(classes, counts.tolist(), strict=True):
                    labels.add_metric([version, name], count)
            for column in columns:
                missing.add_metric([column.name], self._missing[column.name])
                if column.type.has_categories:
                    unseen.add_metric([column.name], self._unseen[column.name])
        yield from (scores, labels, missing, unseen)
