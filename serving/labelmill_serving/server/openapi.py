"""The OpenAPI description. The scoring routes bypass FastAPI, so they are described here, with the model's columns."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from labelmill_serving.outputs import LABEL, class_score_names
from labelmill_serving.server.deployment import Model
from labelmill_serving.server.refusal import MAX_ROWS

_STRING: dict[str, Any] = {"type": "string"}
_NUMBER = {"type": "number"}
_INTEGER = {"type": "integer"}
_ERRORS = {
    "400": "The request is malformed, or lacks a column.",
    "404": "No such model or version.",
    "413": "The body, the rows or a text is over its limit.",
    "503": "No model is ready.",
}


def describe(app: FastAPI, model: Model | None, guarded: bool) -> dict[str, Any]:
    schema = get_openapi(title=app.title, version=app.version, routes=app.routes)
    columns = model.scorer.columns if model else []
    row = _object({column.name: column.type.json_schema for column in columns})
    schema["paths"]["/predict"] = _post(
        "Score plain rows",
        _object({"rows": {**_array(row), "maxItems": MAX_ROWS}}),
        _object({"version": _STRING, "scores": _array(_NUMBER)} | _class_outputs(model)),
    )
    tensor = _object(
        {"name": _STRING, "shape": _array(_INTEGER), "datatype": _STRING},
        data=_array({}),
        parameters={"type": "object"},
    )
    example = [
        {"name": column.name, "shape": [1, *column.type.shape], "datatype": column.type.datatype, "data": [None]}
        for column in columns
    ]
    request = _object({"inputs": _array(tensor)}, id=_STRING, parameters={"type": "object"})
    response = _object({"model_name": _STRING, "model_version": _STRING, "id": _STRING, "outputs": _array(tensor)})
    for path in ("/v2/models/{name}/infer", "/v2/models/{name}/versions/{version}/infer"):
        schema["paths"][path] = _post("Score tensors", request | {"examples": [{"inputs": example}]}, response)
    for path, item in schema["paths"].items():
        for operation in item.values():
            operation["parameters"] = _path_parameters(path)
    if guarded:
        schema.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return schema


def _class_outputs(model: Model | None) -> dict[str, Any]:
    if not (model and model.scorer.classes):
        return {}
    classes = model.scorer.classes
    return {LABEL: _array(_STRING | {"enum": classes})} | dict.fromkeys(class_score_names(classes), _array(_NUMBER))


def _path_parameters(path: str) -> list[dict[str, Any]]:
    names = [name for name in ("name", "version") if f"{{{name}}}" in path]
    return [{"name": name, "in": "path", "required": True, "schema": _STRING} for name in names]


def _post(summary: str, request: dict[str, Any], response: dict[str, Any]) -> dict[str, Any]:
    def content(body: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": body}}}

    error = content(_object({"error": _STRING}))
    responses = {status: {"description": reason, **error} for status, reason in _ERRORS.items()}
    responses["200"] = {"description": "One score for each row.", **content(response)}
    return {"post": {"summary": summary, "requestBody": {"required": True, **content(request)}, "responses": responses}}


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}
