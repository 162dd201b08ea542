"""Commands that write a project."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from labelmill import pipeline
from labelmill.cli.common import handled, log_to_stderr
from labelmill.cli.display import show_outcome
from labelmill.config import load_config
from labelmill.demo import HISTORY, REPLAYED, SPOILED, write_demo
from labelmill.errors import need_extras
from labelmill.ingest import ingest
from labelmill.store import VERSION
from labelmill.validate import validate

app = typer.Typer()


def options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    config: Annotated[Path | None, typer.Option("--config", "-c", help="The project's config.")] = None,
) -> None:
    if version:
        print(f"labelmill {VERSION}")
        raise typer.Exit
    if config:
        context.default_map = {str(context.invoked_subcommand): {"config": config}}
    log_to_stderr()


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the project.")] = Path("flights-demo"),
    replay: Annotated[bool, typer.Option(help="Run its days as well.")] = True,
) -> None:
    """Write the flights example, and replay its days."""
    with handled():
        need_extras(*(("train", "demo") if replay else ("demo",)))
        path = write_demo(folder)
        print(f"Wrote {path}: will a flight out of New York arrive 15 minutes late, or more?", flush=True)
        if not replay:
            return
        config, logger = load_config(path), logging.getLogger("labelmill")
        print(f"Loading {len(HISTORY)} days of history.", flush=True)
        logger.setLevel(logging.ERROR)
        for date in HISTORY:
            ingest(config, date)
            validate(config, date)
        logger.setLevel(logging.INFO)
        for date in REPLAYED:
            print(f"\n== {date}" + ", with one rule inverted on purpose" * (date == SPOILED), flush=True)
            show_outcome(pipeline.run(config, date))
    print(f"\nNext: cd {folder}, then `labelmill report`, `labelmill status` or `labelmill serve`.")
