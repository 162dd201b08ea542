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
    audit: Annotated[
        str | None,
        typer.Option(
            envvar="LABELMILL_AUDIT",
            metavar="FOLDER",
            help="Log each request's rows, scores and version here. `labelmill predict FOLDER` replays them.",
        ),
    ] = None,
    audit_max_mib: Annotated[
        int | None,
        typer.Option(envvar="LABELMILL_AUDIT_MAX_MIB", help="Delete the oldest audit files to stay within this size."),
    ] = None,
) -> None:
    """Serve the deployed model over HTTP. If LABELMILL_TOKEN is set, all routes but health and /docs need it."""
    from labelmill_serving.server import serve as run_server

    with handled():
        token = os.environ.get("LABELMILL_TOKEN")
        if token is not None and not token.strip():
            raise InputError("LABELMILL_TOKEN is set but empty. Give it a value, or unset it to serve without a token.")
        source = repository or load_config(config).repository.path
        run_server(source, host, port, token and token.strip(), audit=audit, audit_max_mib=audit_max_mib)
