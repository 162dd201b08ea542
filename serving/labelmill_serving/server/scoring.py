"""Answers `POST /predict` and the inference routes."""

from typing import Literal

from labelmill_serving.outputs import SCORE
from labelmill_serving.scorer import usable_cores
from labelmill_serving.server.audit.records import Sent
from labelmill_serving.server.batching import Batcher, Outputs
from labelmill_serving.server.deployment import Model
from labelmill_serving.server.endpoints import as_response
from labelmill_serving.server.http.messages import Request, Respond, Response
from labelmill_serving.server.layout import layout_of
from labelmill_serving.server.tensors import Query, new_id, read_request, write_response
from labelmill_serving.server.values import count_rows, parse_json, read_rows, write_json

JSON_LENGTH = b"inference-header-content-length"
BINARY = b"content-type: application/octet-stream\r\n" + JSON_LENGTH + b": %d\r\n"
SMALL_BODY = 16_384  # larger bodies are read and scored off the event loop
INLINE_BINARY_BODY = 262_144  # binary tensors of this size take a few milliseconds, if none is a text


class Scoring:
    def __init__(self, route: Literal["predict", "infer"], batcher: Batcher) -> None:
        self._route = route
        self._takes_tensors = route == "infer"
        self._batcher = batcher
        self._has_one_core = usable_cores() == 1

    def answer(self, model: Model, request: Request) -> Response:
        query = self._read(model, request)
        return self._write(model, query, self._batcher.score(model, query.inputs, [self._sent(request, query)]))

    def answer_on_loop(self, model: Model, request: Request, respond: Respond) -> bool:
        """Whether the request is quick enough to need no thread. If so, it is answered."""
        if model.scorer.text_encoder:
            return False
        if len(request.body) <= SMALL_BODY:
            self._submit(model, request, respond)
            return True
        is_quick = len(request.body) <= INLINE_BINARY_BODY and not layout_of(model.scorer).has_long_values
        if self._has_one_core and is_quick and self._json_length(request):
            respond(self.answer(model, request))  # with no core to spare, a thread would only add its cost
            return True
        return False

    def _submit(self, model: Model, request: Request, respond: Respond) -> None:
        query = self._read(model, request)

        def done(outputs: Outputs | Exception) -> None:
            try:
                if isinstance(outputs, Exception):
                    raise outputs
                response = self._write(model, query, outputs)
            except Exception as error:
                response = as_response(error)
            respond(response)

        self._batcher.submit(model, query.inputs, self._sent(request, query), done)

    def _json_length(self, request: Request) -> bytes | None:
        return request.headers.get(JSON_LENGTH) if self._takes_tensors else None

    def _read(self, model: Model, request: Request) -> Query:
        if self._takes_tensors:
            return read_request(request.body, self._json_length(request), layout_of(model.scorer), model.output_names)
        return Query(read_rows(parse_json(request.body), model.scorer.columns), new_id(), outputs={})

    def _sent(self, request: Request, query: Query) -> Sent:
        return query.id, self._route, request.body, self._json_length(request), count_rows(query.inputs)

    def _write(self, model: Model, query: Query, outputs: Outputs) -> Response:
        if self._takes_tensors:
            body, json_length = write_response(model.name, model.version, query, outputs)
            return Response(body) if json_length is None else Response(body, headers=BINARY % json_length)
        fields = {"version": model.version, "scores": outputs[SCORE]} | outputs
        del fields[SCORE]
        return Response(write_json(fields))
