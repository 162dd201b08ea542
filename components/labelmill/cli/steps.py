"""Commands that run a day, or one of its steps."""

import contextlib
import datetime as dt
import sys
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.common import BLOCKED, DEFAULT_CONFIG, ConfigOption, DateOption, JsonOption, handled
from labelmill.cli.display import show_outcome
from labelmill.config import Config, load_config
from labelmill.config.dates import parse_date
from labelmill.config.methods import METHODS, TEACHER, find_method
from labelmill.pipeline import day as day_runner
from labelmill.pipeline.graph import STEPS, Action, Step
from labelmill.pipeline.validation import accept as accept_day
from labelmill.store.outcome import Outcome

app = typer.Typer()
NoPromote = Annotated[bool, typer.Option("--no-promote", help="Keep the deployed model whatever the gate says.")]


def _execute(step: Action, config: Path, date: str, as_json: bool) -> None:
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
            day_runner.catch_up(settings, day)
        return day_runner.run(settings, day, not no_promote)

    _execute(whole_day, config, date, as_json)


def _add_command(step: Step) -> None:
    @app.command(step.command, help=step.summary)
    def command(date: DateOption, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
        _execute(step.run, config, date, as_json)


def _add_deploying_command(step: Step, dry_run: Action) -> None:
    @app.command(step.command, help=step.summary)
    def command(
        date: DateOption,
        config: ConfigOption = DEFAULT_CONFIG,
        as_json: JsonOption = False,
        no_promote: NoPromote = False,
    ) -> None:
        _execute(dry_run if no_promote else step.run, config, date, as_json)


def _add_training_command(step: Step) -> None:
    """The methods' steps share one command."""

    @app.command(step.command, help="Train SDM or one baseline.")
    def command(
        date: DateOption,
        method: Annotated[str, typer.Argument(help=f"One of {', '.join(METHODS)}.")] = TEACHER.name,
        config: ConfigOption = DEFAULT_CONFIG,
        as_json: JsonOption = False,
    ) -> None:
        with handled(as_json, date, config):
            chosen = STEPS[f"{step.command}_{find_method(method).name}"]
        _execute(chosen.run, config, date, as_json)


for _step in STEPS.values():
    if _step.dry_run:
        _add_deploying_command(_step, _step.dry_run)
    elif _step.argument is None:
        _add_command(_step)
    elif _step.argument == TEACHER.name:
        _add_training_command(_step)


@app.command()
def accept(date: DateOption, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Take a blocked day as the new normal."""
    with handled():
        accept_day(load_config(config), date)
    print(f"{date} is accepted. `labelmill run --date {date}` now trains on it.")
