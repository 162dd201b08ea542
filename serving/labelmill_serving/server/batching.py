"""Scores the small requests that arrive together in one run of the model. No request waits for a batch to fill."""

import asyncio
import itertools
from typing import NamedTuple

import numpy as np

from labelmill_serving.columns import as_float32
from labelmill_serving.server.deployment import Model
from labelmill_serving.server.metrics import Metrics
from labelmill_serving.server.values import Inputs


class _Pending(NamedTuple):
    inputs: Inputs
    future: asyncio.Future[np.ndarray]


class Batcher:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._waiting: dict[Model, list[_Pending]] = {}

    def submit(self, model: Model, inputs: Inputs) -> asyncio.Future[np.ndarray]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)  # after the other requests that this turn of the loop has read
        future = loop.create_future()
        self._waiting.setdefault(model, []).append(_Pending(inputs, future))
        return future

    def score(self, model: Model, requests: list[Inputs]) -> np.ndarray:
        columns = requests[0] if len(requests) == 1 else _concatenate(requests)
        numeric = [column.input for column in model.scorer.columns if column.type.holds_numbers]
        numbers = as_float32(np.array([columns[name] for name in numeric], np.float64, ndmin=2))
        feeds = dict(zip(numeric, numbers, strict=False))
        others: dict[str, np.ndarray] = {
            column.input: np.asarray(columns[column.input], column.type.dtype)
            for column in model.scorer.columns
            if column.input not in feeds
        }
        scores = model.scorer.run(feeds | others)
        self._metrics.scored(model, numbers, others, scores)
        return scores

    def _flush(self) -> None:
        waiting = self._waiting
        self._waiting = {}
        for model, requests in waiting.items():
            self._answer(model, [request for request in requests if not request.future.done()])

    def _answer(self, model: Model, requests: list[_Pending]) -> None:
        try:
            scores = self.score(model, [request.inputs for request in requests])
        except Exception as error:
            if len(requests) == 1:
                requests[0].future.set_exception(error)
                return
            for request in requests:  # one request must not fail the others
                self._answer(model, [request])
            return
        start = 0
        for inputs, future in requests:
            first_column = next(iter(inputs.values()))
            rows = len(first_column)
            future.set_result(scores[start : start + rows])
            start += rows


def _concatenate(requests: list[Inputs]) -> Inputs:
    columns: Inputs = {}
    for name in requests[0]:
        parts = [inputs[name] for inputs in requests]
        is_vector = isinstance(parts[0], np.ndarray) and parts[0].ndim > 1
        columns[name] = np.concatenate(parts) if is_vector else list(itertools.chain(*parts))
    return columns
