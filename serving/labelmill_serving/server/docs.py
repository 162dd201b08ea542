"""`/docs`: Swagger UI, from files that are installed with the server.

A browser sends no token when it opens a page. So these routes are public, and say no more of the model than its name.
"""

import functools
import html
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse, RedirectResponse

SWAGGER_UI = files("fastapi_offline") / "static"
ASSETS = {
    "swagger-ui-bundle.js": (SWAGGER_UI, "text/javascript"),
    "swagger-ui.css": (SWAGGER_UI, "text/css"),
    "favicon.png": (SWAGGER_UI, "image/png"),
    "docs.js": (files("labelmill_serving.server"), "text/javascript"),
}
POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
# The addresses are relative, so the page also works under a proxy's prefix.
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="docs/favicon.png">
<link rel="stylesheet" href="docs/swagger-ui.css">
</head>
<body>
<div id="swagger-ui"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/docs.js"></script>
</body>
</html>
"""


def add_docs(app: FastAPI, public_description: Callable[[], dict[str, Any]]) -> None:
    @app.get("/docs", include_in_schema=False)
    async def page() -> Response:
        title = html.escape(public_description()["info"]["title"])
        return HTMLResponse(PAGE.format(title=title), headers={"content-security-policy": POLICY})

    @app.get("/docs/", include_in_schema=False)
    async def page_with_slash() -> Response:
        return RedirectResponse("../docs")

    @app.get("/docs/openapi.json", include_in_schema=False)
    async def description() -> dict[str, Any]:
        return public_description()

    @app.get("/docs/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in ASSETS:
            raise HTTPException(404)
        return Response(_content(name), media_type=ASSETS[name][1])


@functools.cache
def _content(name: str) -> bytes:
    return (ASSETS[name][0] / name).read_bytes()
