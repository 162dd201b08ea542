"""What `/metrics` exposes."""

import bisect
import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from labelmill_serving.outputs import FLAG, SCORE, likeliest
from labelmill_serving.server.audit.trail import AuditTrail
from labelmill_serving.server.deployment import Deployment, Model
from labelmill_serving.server.http.capacity import Capacity
from labelmill_serving.server.layout import Feeds, layout_of

SCORE_EDGES = np.linspace(0.05, 0.95, 19).round(2).tolist()
LATENCY_EDGES = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
FEW_ROWS = 24  # up to here, a loop is quicker than NumPy


class _Histogram:
    def __init__(self, edges: Sequence[float]) -> None:
        self._edges = edges
        self._counts = [0] * (len(edges) + 1)
        self.total = 0.0

    def add(self, value: float) -> None:
        self._counts[bisect.bisect_left(self._edges, value)] += 1
        self.total += value

    def add_all(self, values: np.ndarray) -> None:
        if len(values) <= FEW_ROWS:
            for value in values.tolist():
                self.add(value)
            return
        counts = np.bincount(np.searchsorted(self._edges, values), minlength=len(self._counts))
        self._counts = (counts + self._counts).tolist()
        self.total += float(values.sum())

    def buckets(self) -> list[tuple[str, float]]:
        edges = [*(str(float(edge)) for edge in self._edges), "+Inf"]
        return list(zip(edges, itertools.accumulate(self._counts), strict=True))


class Metrics:
    """Rows are tallied a batch at a time, and turned into Prometheus's types only when scraped."""

    def __init__(self, deployment: Deployment, capacity: Capacity, audit: AuditTrail | None = None) -> None:
        self.registry = CollectorRegistry()
        self._deployment = deployment
        self._capacity = capacity
        self._audit = audit
        self._requests: Counter[tuple[str, int]] = Counter()  # these two are only touched on the event loop
        self._latency: dict[str, _Histogram] = defaultdict(lambda: _Histogram(LATENCY_EDGES))  # by route
        self._lock = threading.Lock()
        self._missing: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()
        self._scores: dict[str, _Histogram] = defaultdict(lambda: _Histogram(SCORE_EDGES))  # by version
        self._flagged: Counter[str] = Counter()  # by version
        self._labels: dict[str, tuple[list[str], np.ndarray]] = {}  # by version: its classes, and their rows
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._latency[route].add(seconds)

    def scored(self, model: Model, feeds: Feeds, scores: np.ndarray, outputs: dict[str, np.ndarray]) -> None:
        with self._lock:
            self._scores[model.version].add_all(outputs[SCORE])
            if FLAG in outputs:
                self._flagged[model.version] += int(np.count_nonzero(outputs[FLAG]))
            if classes := model.scorer.classes:
                _, label_counts = self._labels.setdefault(model.version, (classes, np.zeros(len(classes), int)))
                label_counts += np.bincount(likeliest(scores), minlength=len(classes))
            self._count_values(model, feeds)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_deployment()
        yield from self._of_traffic()
        with self._lock:
            of_rows = [*self._of_outputs(), *self._of_values()]
        yield from of_rows

    def _count_values(self, model: Model, feeds: Feeds) -> None:
        layout = layout_of(model.scorer)
        is_missing = np.isnan(feeds.numbers)
        if np.count_nonzero(is_missing):
            for name, count in zip(layout.numeric, is_missing.sum(axis=1).tolist(), strict=True):
                self._missing[model.vocabularies[name].column] += count
        for name, dtype in layout.others.items():
            column, categories = model.vocabularies[name]
            array = feeds.arrays[name]
            if dtype is not object:
                self._missing[column] += int(np.isnan(array).all(axis=tuple(range(1, array.ndim))).sum())
                continue
            values = array.tolist()
            if categories is None:
                self._missing[column] += values.count("")
            elif not categories.issuperset(values):
                self._missing[column] += values.count("")
                unseen = set(values) - categories - {""}
                self._unseen[column] += sum(map(unseen.__contains__, values))

    def _of_deployment(self) -> Iterator[Metric]:
        deployment = self._deployment
        serving = GaugeMetricFamily("labelmill_model_version", "The version that is serving.", labels=["model"])
        if model := deployment.current:
            serving.add_metric([model.name], int(model.version))
        yield serving
        yield GaugeMetricFamily(
            "labelmill_model_behind", "1 while the deployed version fails to load.", bool(deployment.problem)
        )
        yield CounterMetricFamily("labelmill_load_failures", "Versions that failed to load.", deployment.failed_loads)

    def _of_traffic(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("labelmill_requests", "Requests for scores.", labels=["route", "status"])
        for (route, status), count in self._requests.items():
            requests.add_metric([route, str(status)], count)
        yield requests
        yield _histograms("labelmill_request_seconds", "Time to answer.", "route", self._latency)
        capacity = self._capacity
        yield GaugeMetricFamily("labelmill_connections", "Open connections.", len(capacity.clients))
        yield _counters("labelmill_dropped_connections", "Closed by a limit.", "reason", capacity.dropped)
        yield GaugeMetricFamily("labelmill_body_bytes", "Memory reserved for large bodies.", capacity.body_bytes)
        if audit := self._audit:
            yield CounterMetricFamily("labelmill_audit_logged", "Requests in the audit trail.", audit.logged)
            yield CounterMetricFamily("labelmill_audit_lost", "Requests that could not be logged.", audit.lost)

    def _of_outputs(self) -> Iterator[Metric]:
        yield _histograms("labelmill_score", "The scores given.", "version", self._scores)
        yield _counters("labelmill_flagged_rows", "Rows that were flagged.", "version", self._flagged)
        labels = CounterMetricFamily("labelmill_labels", "The labels given.", labels=["version", "label"])
        for version, (classes, counts) in self._labels.items():
            for name, count in zip(classes, counts.tolist(), strict=True):
                labels.add_metric([version, name], count)
        yield labels

    def _of_values(self) -> Iterator[Metric]:
        model = self._deployment.current
        columns = model.scorer.columns if model else []
        missing = {column.name: self._missing[column.name] for column in columns}
        unseen = {column.name: self._unseen[column.name] for column in columns if column.type.has_categories}
        yield _counters("labelmill_missing_values", "Null or empty values.", "column", missing)
        yield _counters("labelmill_unseen_categories", "Values the model does not know.", "column", unseen)


def _counters(name: str, meaning: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


def _histograms(name: str, meaning: str, label: str, histograms: Mapping[str, _Histogram]) -> Metric:
    family = HistogramMetricFamily(name, meaning, labels=[label])
    for value, histogram in histograms.items():
        family.add_metric([value], histogram.buckets(), histogram.total)
    return family
