"""Commands that run a day, or one of its steps."""

import contextlib
import datetime as dt
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from labelmill import pipeline
from labelmill.cli.common import BLOCKED, DEFAULT_CONFIG, ConfigOption, DateOption, JsonOption, handled
from labelmill.cli.display import show_outcome
from labelmill.config import Config, load_config
from labelmill.days import parse_date
from labelmill.outcome import Outcome
from labelmill.steps import STEPS, Step
from labelmill.validate import accept as accept_day
from labelmill_serving import InputError

app = typer.Typer()
NoPromote = Annotated[bool, typer.Option("--no-promote", help="Keep the deployed model whatever the gate says.")]


def _execute(step: Callable[[Config, dt.date], BaseModel], config: Path, date: str, as_json: bool) -> None:
    with handled(as_json, date, config), contextlib.redirect_stdout(sys.stderr):
        result = step(load_config(config), parse_date(date))
    if as_json:
        print(result.model_dump_json())
    elif isinstance(result, Outcome):
        show_outcome(result)
    if isinstance(result, Outcome) and result.status == "blocked":
        if as_json:
            print(f"blocked: {result.reason}", file=sys.stderr)
        raise typer.Exit(BLOCKED)


@app.command()
def run(
    date: DateOption,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
    no_promote: NoPromote = False,
    catch_up: Annotated[bool, typer.Option("--catch-up", help="First load the window's earlier days.")] = False,
) -> None:
    """Run the whole day. Exits with 0 if promoted or kept, 2 on bad input, and 3 if blocked."""

    def whole_day(settings: Config, day: dt.date) -> Outcome:
        if catch_up:
            pipeline.catch_up(settings, day)
        return pipeline.run(settings, day, not no_promote)

    _execute(whole_day, config, date, as_json)


def _add_command(name: str, step: Step) -> None:
    @app.command(name, help=step.summary)
    def command(date: DateOption, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
        _execute(step.run, config, date, as_json)


for _name in ("ingest", "validate", "distill", "export", "evaluate"):
    _add_command(_name, STEPS[_name])


@app.command()
def train(
    date: DateOption,
    method: Annotated[str, typer.Argument(help="sdm, cvl or vote.")] = "sdm",
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Train SDM or one baseline."""
    with handled(as_json, date, config):
        if f"train_{method}" not in STEPS:
            raise InputError(f"there is no method {method!r}. The methods are sdm, cvl and vote.")
    _execute(STEPS[f"train_{method}"].run, config, date, as_json)


@app.command(help=STEPS["promote"].summary)
def promote(
    date: DateOption, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False, no_promote: NoPromote = False
) -> None:
    _execute(lambda settings, day: pipeline.conclude(settings, day, not no_promote), config, date, as_json)


@app.command()
def accept(date: DateOption, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Take a blocked day as the new normal."""
    with handled():
        accept_day(load_config(config), date)
    print(f"{date} is accepted. `labelmill run --date {date}` now trains on it.")
