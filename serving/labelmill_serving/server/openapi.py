"""The OpenAPI description. The scoring routes bypass FastAPI, so they are described here, with the model's columns."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from labelmill_serving.explaining import Explained
from labelmill_serving.outputs import FLAG, LABEL, PERCENTILE, SCORE
from labelmill_serving.server.deployment import Model
from labelmill_serving.server.refusal import MAX_EXPLAINED_ROWS, MAX_ROWS

_STRING: dict[str, Any] = {"type": "string"}
_NUMBER = {"type": "number"}
_INTEGER = {"type": "integer"}
_ERRORS = {
    "400": "The request is malformed, or lacks a column.",
    "404": "No such model or version.",
    "413": "The body, the rows or a text is over its limit.",
    "503": "No model is ready, or the server is busy.",
}
_OUTPUTS: dict[str, dict[str, Any]] = {
    FLAG: {"type": "boolean", "description": "Whether the score reaches the version's threshold."},
    PERCENTILE: _NUMBER | {"minimum": 0, "maximum": 100, "description": "The % of recent rows that scored no higher."},
}
_VERSION = {"name": "version", "in": "query", "schema": _STRING, "description": "By default, the deployed one."}
_ABOUT = "Scores rows with the deployed version of the model."
_HOW_TO_AUTHORIZE = " Press **Authorize** and give the server's token, to see the model's columns and try a request."


def describe(app: FastAPI, name: str | None, model: Model | None, guarded: bool) -> dict[str, Any]:
    """With no `model`, it lists no columns and no classes."""
    about = f"Version {model.version} is serving." if model else _ABOUT + (_HOW_TO_AUTHORIZE if guarded else "")
    title = f"{name} (labelmill)" if name else "labelmill"
    schema = get_openapi(title=title, version=app.version, description=about, routes=app.routes)
    framework_paths = schema.pop("paths")
    schema["paths"] = {}
    columns = model.scorer.columns if model else []
    row = _object({column.name: column.type.json_schema for column in columns})
    example_row = {column.name: None for column in columns}

    def rows(most: int) -> dict[str, Any]:
        return _object({"rows": {**_array(row), "maxItems": most}}) | {"examples": [{"rows": [example_row]}]}

    scores = _object({"version": _STRING, "scores": _array(_NUMBER)} | _further_outputs(model))
    schema["paths"]["/predict"] = _post("Score plain rows", rows(MAX_ROWS), scores)
    explained = Explained.model_json_schema(ref_template="#/components/schemas/{model}")
    schema.setdefault("components", {}).setdefault("schemas", {}).update(explained.pop("$defs"))
    explanations = _object({"version": _STRING, "sha256": _STRING, "explanations": _array(explained)})
    schema["paths"]["/explain"] = _post("Explain the scores of plain rows", rows(MAX_EXPLAINED_ROWS), explanations)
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
    if model:
        response["description"] = f"Its outputs are {', '.join(model.output_names)}, unless the request lists fewer."
    for path in ("/v2/models/{name}/infer", "/v2/models/{name}/versions/{version}/infer"):
        schema["paths"][path] = _post("Score tensors", request | {"examples": [{"inputs": example}]}, response)
    schema["paths"] |= framework_paths
    defaults = {"name": name, "version": model.version if model else None}
    for path, item in schema["paths"].items():
        for operation in item.values():
            operation["parameters"] = _path_parameters(path, defaults)
            if path in ("/predict", "/explain"):
                operation["parameters"].append(_VERSION)
            if guarded and path.endswith(("/live", "/ready")):
                operation["security"] = []
    if guarded:
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return schema


def _further_outputs(model: Model | None) -> dict[str, Any]:
    if model is None:
        return {}
    schemas = _OUTPUTS | {LABEL: _STRING | {"enum": model.scorer.classes}}
    return {name: _array(schemas.get(name, _NUMBER)) for name in model.output_names if name != SCORE}


def _path_parameters(path: str, defaults: dict[str, str | None]) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "path", "required": True, "schema": _STRING | ({"default": default} if default else {})}
        for name, default in defaults.items()
        if f"{{{name}}}" in path
    ]


def _post(summary: str, request: dict[str, Any], response: dict[str, Any]) -> dict[str, Any]:
    def content(body: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": body}}}

    error = content(_object({"error": _STRING}))
    responses = {status: {"description": reason, **error} for status, reason in _ERRORS.items()}
    responses["200"] = {"description": "An answer for each row.", **content(response)}
    return {"post": {"summary": summary, "requestBody": {"required": True, **content(request)}, "responses": responses}}


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}
