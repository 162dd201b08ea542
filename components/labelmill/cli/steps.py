"""Commands that run a day, or one of its steps."""

import contextlib
import datetime as dt
import sys
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.common import BLOCKED, DEFAULT_CONFIG, ConfigOption, DateOption, JsonOption, handled
from labelmill.cli.display import printable, show_outcome
from labelmill.cli.hints import pasteable
from labelmill.config import Config, load_config
from labelmill.config.dates import parse_date
from labelmill.config.methods import METHODS, TEACHER, find_method
from labelmill.pipeline import day as day_runner
from labelmill.pipeline.graph import STEPS, Action, Step
from labelmill.pipeline.validation import accept as accept_day
from labelmill.pipeline.validation import exclude as exclude_day
from labelmill.store.outcome import Outcome

app = typer.Typer()
NoPromote = Annotated[bool, typer.Option("--no-promote", help="Keep the deployed model whatever the gate says.")]


def _execute(step: Action, config: Path, date: str, as_json: bool, announces_errors: bool = False) -> None:
    """A single step announces no error, since whoever runs it may try it again."""
    with handled(as_json, date, config, announces_errors), contextlib.redirect_stdout(sys.stderr):
        result = step(load_config(config), parse_date(date))
    if as_json:
        print(result.model_dump_json())
    elif isinstance(result, Outcome):
        show_outcome(result)
    if isinstance(result, Outcome) and result.status == "blocked":
        if as_json:
            print(f"blocked: {pasteable(result.reason)}", file=sys.stderr)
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

    _execute(whole_day, config, date, as_json, announces_errors=True)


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
        verdict = accept_day(load_config(config), date).result
    if muted := [name for name, since in verdict.since.items() if since == verdict.date]:
        print(printable(f"The earlier votes of {', '.join(map(repr, muted[:20]))} no longer count."))
    print(pasteable(f"{verdict.date} is accepted. `labelmill run --date {verdict.date}` now trains on it."))


@app.command()
def exclude(
    date: DateOption,
    undo: Annotated[bool, typer.Option("--undo", help="Bring the day back.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Take a day out of every window. Its files stay in the store."""
    with handled():
        settings = load_config(config)
        day = parse_date(date)
        passing = exclude_day(settings, day, undo)
        deployed = settings.repository.history().deployed
        trained_on_it = deployed and day in settings.repository.metadata(deployed).trained_days
    excluded = f"{day} is excluded. `labelmill exclude --date {day} --undo` brings it back."
    print(f"{day} is back in its windows." if undo else pasteable(excluded))
    if passing:
        print(f"These days were blocked, and now pass: {', '.join(map(str, passing))}.")
    if trained_on_it and not undo:
        print(f"Version {deployed} was trained on it, and stays deployed until a run replaces it.")
    print("Run the latest day again to train on the new window.")
