"""Answers `POST /explain`."""

from labelmill_serving.errors import InputError
from labelmill_serving.explaining import Explainer
from labelmill_serving.server.deployment import Deployment, Model
from labelmill_serving.server.http.messages import Request, Response
from labelmill_serving.server.layout import layout_of
from labelmill_serving.server.refusal import MAX_EXPLAINED_ROWS, RefusalError
from labelmill_serving.server.values import count_rows, parse_json, read_rows, write_json


def answer(deployment: Deployment, model: Model, request: Request) -> Response:
    inputs = read_rows(parse_json(request.body), model.scorer.columns)
    if (rows := count_rows(inputs)) > MAX_EXPLAINED_ROWS:
        raise RefusalError(
            f"the request has {rows} rows; the limit for explanations is {MAX_EXPLAINED_ROWS}. Send them in parts, or "
            "use `labelmill explain --input`.",
            413,
        )
    try:
        explainer = Explainer(deployment.repository, model.version, model.scorer)
    except (InputError, OSError) as error:  # the model is in memory, and its ordinary rows are not
        raise RefusalError(f"version {model.version} cannot be explained: {error}", 503) from None
    found = explainer.explain(layout_of(model.scorer).feeds(inputs).arrays, model.threshold)
    explanations = [row.model_dump(exclude_none=True) for row in found]
    return Response(write_json({"version": model.version, "sha256": explainer.sha256, "explanations": explanations}))
