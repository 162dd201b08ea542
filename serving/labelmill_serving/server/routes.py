"""Health, metadata, metrics and the OpenAPI description, and the model that a route names."""

import asyncio
from importlib.metadata import version as package_version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from labelmill_serving.server.deployment import Deployment, Model
from labelmill_serving.server.docs import add_docs
from labelmill_serving.server.metrics import Metrics
from labelmill_serving.server.openapi import describe
from labelmill_serving.server.refusal import RefusalError, shown
from labelmill_serving.server.tensors import output_datatype


def find_loaded(deployment: Deployment, name: str | None, version: str | None) -> Model | None:
    """The model that a request asks for, or None if it has to be loaded first."""
    current = deployment.current
    known_name = current.name if current else deployment.name
    if known_name and name not in (None, known_name):
        raise RefusalError(f"there is no model {shown(name)}. This server has {known_name!r}.", 404)
    if version is None and current:
        return current
    if version is None or known_name is None:
        raise RefusalError(f"no model is ready: {deployment.problem or _why_none(deployment)}.", 503)
    if version not in deployment.versions:
        served = ", ".join(deployment.versions[-20:])
        raise RefusalError(f"version {shown(version)} was never deployed, or is not kept. These are: {served}.", 404)
    return deployment.loaded(version)


async def find_model(deployment: Deployment, name: str | None = None, version: str | None = None) -> Model:
    if model := find_loaded(deployment, name, version):
        return model
    try:
        return await asyncio.to_thread(deployment.load, str(version))
    except Exception as error:
        raise RefusalError(f"version {version} cannot be loaded: {error}", 503) from None


def _why_none(deployment: Deployment) -> str:
    if not deployment.versions:
        return "nothing is deployed yet"
    version = deployment.versions[-1]
    return f"version {version} awaits approval, and is served at /v2/models/{deployment.name}/versions/{version}/infer"


def build_routes(deployment: Deployment, metrics: Metrics, guarded: bool) -> FastAPI:
    app = FastAPI(version=package_version("labelmill"), openapi_url=None)

    def description(with_model: bool) -> dict[str, Any]:
        return describe(app, deployment.name, deployment.current if with_model else None, guarded)

    add_docs(app, public_description=lambda: description(with_model=not guarded))

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> dict[str, Any]:
        return description(with_model=True)

    @app.exception_handler(RefusalError)
    async def refused(request: Request, error: RefusalError) -> Response:
        return JSONResponse({"error": str(error)}, error.status)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": f"{error.detail}: see /docs for the routes."}, error.status_code, error.headers)

    def health() -> dict[str, Any]:
        return {"live": True, "ready": deployment.current is not None}

    @app.get("/v2/health/live")
    async def server_live() -> dict[str, Any]:
        return health()

    @app.get("/v2/health/ready")
    async def server_ready() -> Response:
        return JSONResponse(health(), 200 if deployment.current else 503)

    @app.get("/v2")
    @app.get("/v2/", include_in_schema=False)
    async def server_metadata() -> dict[str, Any]:
        return {"name": "labelmill", "version": app.version, "extensions": ["binary_tensor_data"]}

    @app.get("/v2/models/{name}/ready")
    @app.get("/v2/models/{name}/versions/{version}/ready")
    async def model_ready(name: str, request: Request) -> Response:
        try:
            await find_model(deployment, name, request.path_params.get("version"))
        except RefusalError as error:  # this route needs no token, so it does not say why
            reason = "no such model or version" if error.status == 404 else "the model is not ready"
            return JSONResponse({"name": name, "live": True, "ready": False, "error": reason}, error.status)
        return JSONResponse({"name": name, "live": True, "ready": True})

    @app.get("/v2/models/{name}")
    @app.get("/v2/models/{name}/versions/{version}")
    async def model_metadata(name: str, request: Request) -> dict[str, Any]:
        model = await find_model(deployment, name, request.path_params.get("version"))
        inputs = [
            {"name": column.name, "datatype": column.type.datatype, "shape": [-1, *column.type.shape]}
            for column in model.scorer.columns
        ]
        outputs = [{"name": name, "datatype": output_datatype(name), "shape": [-1]} for name in model.output_names]
        parameters = dict(model.parameters)
        if deployment.problem:
            parameters["problem"] = deployment.problem
        return {
            "name": model.name,
            "versions": deployment.versions,
            "platform": "onnx_onnxv1",
            "inputs": inputs,
            "outputs": outputs,
            "parameters": parameters,
        }

    @app.get("/metrics")
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app
