"""What `/metrics` exposes."""

import threading
from collections import Counter
from collections.abc import Iterator

import numpy as np
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from labelmill_serving.server.deployment import Deployment, Model

SCORE_EDGES = np.linspace(0.05, 0.95, 19).round(2)
LATENCY_EDGES = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Rows are tallied a batch at a time, and turned into Prometheus's types only when scraped."""

    def __init__(self, deployment: Deployment) -> None:
        self.registry = CollectorRegistry()
        self._deployment, self._lock = deployment, threading.Lock()
        self._requests: Counter[tuple[str, int]] = Counter()
        self._missing: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()
        self._scores: dict[str, np.ndarray] = {}  # by version: a count for each bucket, then the sum
        latency = Histogram(
            "labelmill_request_seconds", "Time to answer.", ["route"], registry=self.registry, buckets=LATENCY_EDGES
        )
        self._latency = {route: latency.labels(route) for route in ("infer", "predict")}
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._latency[route].observe(seconds)

    def scored(self, model: Model, numbers: np.ndarray, strings: dict[str, np.ndarray], scores: np.ndarray) -> None:
        """`numbers` has a row for each numeric column, in the model's order."""
        missing, unseen = Counter[str](), Counter[str]()
        gaps = iter(np.isnan(numbers).sum(axis=1).tolist())
        for column in model.scorer.columns:
            if column.kind == "numeric":
                missing[column.name] = next(gaps)
                continue
            values = strings[column.input].tolist()
            distinct = set(values)
            missing[column.name] = values.count("") if "" in distinct else 0
            if column.kind == "categorical" and (new := distinct - model.known[column.name] - {""}):
                unseen[column.name] = sum(map(new.__contains__, values))
        counts = np.bincount(SCORE_EDGES.searchsorted(scores), minlength=len(SCORE_EDGES) + 2).astype(float)
        counts[-1] = scores.sum()
        with self._lock:
            self._missing.update(missing)
            self._unseen.update(unseen)
            self._scores[model.version] = self._scores.get(model.version, 0) + counts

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
        missing = CounterMetricFamily("labelmill_missing_values", "Null or empty values.", labels=["column"])
        unseen = CounterMetricFamily(
            "labelmill_unseen_categories", "Values the model does not know.", labels=["column"]
        )
        with self._lock:
            for version, counts in self._scores.items():
                edges = [*map(str, SCORE_EDGES), "+Inf"]
                scores.add_metric([version], list(zip(edges, counts[:-1].cumsum(), strict=True)), counts[-1])
            for name, count in self._missing.items():
                missing.add_metric([name], count)
                if model and name in model.known:
                    unseen.add_metric([name], self._unseen[name])
        yield from (scores, missing, unseen)
