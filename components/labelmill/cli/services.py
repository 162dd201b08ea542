"""Commands that start a service."""

import os
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, handled
from labelmill.config import load_config
from labelmill_serving import InputError

app = typer.Typer()


@app.command()
def serve(
    config: ConfigOption = DEFAULT_CONFIG,
    repository: Annotated[
        str | None, typer.Option(envvar="LABELMILL_REPOSITORY", help="The model's folder. No config is then needed.")
    ] = None,
    host: Annotated[str, typer.Option(envvar="LABELMILL_HOST")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 picks a free one.")] = 8000,
) -> None:
    """Serve the deployed model over HTTP. If LABELMILL_TOKEN is set, all routes but health need it."""
    from labelmill_serving.server import serve as run_server

    with handled():
        token = os.environ.get("LABELMILL_TOKEN")
        if token is not None and not token.strip():
            raise InputError("LABELMILL_TOKEN is set but empty. Give it a value, or unset it to serve without a token.")
        run_server(repository or load_config(config).repository.path, host, port, token and token.strip())
