"""The command that publishes the model repository."""

import logging
from typing import Annotated

import typer

from labelmill.cli.common import BAD_INPUT, DEFAULT_CONFIG, ConfigOption, handled
from labelmill.config import load_config
from labelmill.integrations import publishing
from labelmill_serving import InputError

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def publish(
    config: ConfigOption = DEFAULT_CONFIG,
    force: Annotated[bool, typer.Option("--force", help="Replace what another store has published there.")] = False,
) -> None:
    """Bring publish.url up to date, and restore any file that is damaged there."""
    with handled():
        settings = load_config(config)
        publication = publishing.publish(settings, check_all=True, force=force)
        if publication is None:
            raise InputError("no model is deployed or awaits approval. Run `labelmill run --date DATE` first.")
    for warning in publication.warnings:
        log.warning("%s", warning)
    print(f"Published to {settings.publish.url}. Files uploaded: {publication.uploaded}.")
    print(f"Versions: {', '.join(publication.versions) or 'none'}. Deployed: {publication.deployed or 'none yet'}.")
    if publication.deployed and publication.deployed not in publication.versions:
        raise typer.Exit(BAD_INPUT)
