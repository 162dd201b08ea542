"""Commands that write a project."""

import datetime as dt
import logging
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, handled, log_to_stderr
from labelmill.cli.demo.project import HISTORY, REPLAYED, SPOILED, write_demo
from labelmill.cli.display import printable, show_outcome
from labelmill.cli.hints import command
from labelmill.cli.init.drafting import draft_config
from labelmill.config import load_config
from labelmill.errors import need_extras
from labelmill.pipeline.day import catch_up, run
from labelmill_serving import InputError

app = typer.Typer()
NEXT_COMMANDS = {
    "report": "open the last day's report",
    "rules": "see what each rule does",
    "status": "list the decisions",
    "serve": "score rows over HTTP",
}


def options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    config: Annotated[Path | None, typer.Option("--config", "-c", help="The project's config.")] = None,
) -> None:
    if version:
        print(f"labelmill {metadata.version('labelmill')}")
        raise typer.Exit
    if config:
        context.default_map = {str(context.invoked_subcommand): {"config": config}}
    log_to_stderr()


@app.command()
def init(
    paths: Annotated[list[Path] | None, typer.Argument(help="Your files or folders. By default, this folder.")] = None,
    config: Annotated[Path, typer.Option("--config", "-c", help="The config to write.")] = DEFAULT_CONFIG,
    id_name: Annotated[str | None, typer.Option("--id", help="The id column.")] = None,
    sources: Annotated[list[str] | None, typer.Option("--source", help="A column of votes. Repeat for each.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a config that exists.")] = False,
    encoding: Annotated[str | None, typer.Option("--encoding", help="The text files' encoding, such as gbk.")] = None,
) -> None:
    """Write a config for your files, and say what was guessed."""
    with handled():
        if config.exists() and not force:
            raise InputError(f"{config} exists. Pass --force to replace it.")
        draft = draft_config(paths or [config.parent], config.absolute().parent, id_name, sources, encoding=encoding)
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text("\n".join(draft.lines) + "\n", "utf-8")
    for line in [f"Wrote {config}.", *draft.guesses, *(f"Check: {warning}" for warning in draft.warnings)]:
        print(printable(line))
    if draft.needs_rules:
        print(f"Next: {command('rules', config)}")
    elif draft.ready:
        days = draft.days or [dt.date.today()]
        print(f"Next: {command(f'run --date {days[-1]}', config)}")
        if len(days) > 1:
            print(f"There are {len(days)} days, from {days[0]}. Add --catch-up to learn from the earlier ones too.")


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the project.")] = Path("flights-demo"),
    replay: Annotated[bool, typer.Option(help="Run its days as well.")] = True,
) -> None:
    """Write the flights example, and replay its days."""
    with handled():
        extras = ["train", "demo"] if replay else ["demo"]
        need_extras(*extras)
        path = write_demo(folder)
        print(f"Wrote {path}: will a flight out of New York arrive 15 minutes late, or more?", flush=True)
        if not replay:
            return
        config = load_config(path)
        logger = logging.getLogger("labelmill")
        print(f"Loading {len(HISTORY)} days of history.", flush=True)
        logger.setLevel(logging.ERROR)
        catch_up(config, REPLAYED[0])
        logger.setLevel(logging.INFO)
        for date in REPLAYED:
            note = ", with a column spoiled on purpose" if date == SPOILED else ""
            print(f"\n== {date}{note}", flush=True)
            show_outcome(run(config, date))
    print("\nNext:")
    for name, purpose in NEXT_COMMANDS.items():
        print(f"  {command(name, path)}  # {purpose}")
