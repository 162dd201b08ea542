"""Scores the small requests that arrive together in one run of the model. No request waits for a batch to fill."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from labelmill_serving.server.audit.records import Sent
from labelmill_serving.server.audit.trail import AuditTrail
from labelmill_serving.server.deployment import Model
from labelmill_serving.server.layout import layout_of
from labelmill_serving.server.metrics import Metrics
from labelmill_serving.server.values import Inputs, concatenate, count_rows

Outputs = dict[str, np.ndarray]
Done = Callable[[Outputs | Exception], None]


class _Pending(NamedTuple):
    inputs: Inputs
    sent: Sent
    done: Done


class Batcher:
    def __init__(self, metrics: Metrics, audit: AuditTrail | None) -> None:
        self._metrics = metrics
        self._audit = audit
        self._waiting: dict[Model, list[_Pending]] = {}

    def submit(self, model: Model, inputs: Inputs, sent: Sent, done: Done) -> None:
        """`done` is called on the event loop, with the outputs or with what went wrong. It must not raise."""
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._flush)  # after the other requests that this turn has read
        self._waiting.setdefault(model, []).append(_Pending(inputs, sent, done))

    def score(self, model: Model, inputs: Inputs, requests: list[Sent]) -> Outputs:
        """`inputs` has the rows of `requests`, in order."""
        feeds = layout_of(model.scorer).feeds(inputs)
        scores = model.scorer.run(feeds.arrays)
        outputs = model.outputs(scores)
        self._metrics.scored(model, feeds, scores, outputs)
        if self._audit:
            self._audit.record(model, outputs, requests)
        return outputs

    def _flush(self) -> None:
        waiting = self._waiting
        self._waiting = {}
        for model, requests in waiting.items():
            if len(requests) == 1:
                self._answer_alone(model, requests[0])
            else:
                self._answer_together(model, requests)

    def _answer_alone(self, model: Model, request: _Pending) -> None:
        try:
            outputs = self.score(model, request.inputs, [request.sent])
        except Exception as error:
            request.done(error)
        else:
            request.done(outputs)

    def _answer_together(self, model: Model, requests: list[_Pending]) -> None:
        try:
            inputs = concatenate([request.inputs for request in requests])
            outputs = self.score(model, inputs, [request.sent for request in requests])
        except Exception:
            for request in requests:  # one request must not fail the others
                self._answer_alone(model, request)
            return
        start = 0
        for request in requests:
            end = start + count_rows(request.inputs)
            request.done({name: values[start:end] for name, values in outputs.items()})
            start = end
