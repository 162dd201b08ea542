"""The command that shows what the rules do."""

import contextlib
import json
import sys
from typing import Annotated

import typer

from labelmill.cli.common import BAD_INPUT, DEFAULT_CONFIG, ConfigOption, JsonOption, SomeDate, handled, optional_date
from labelmill.cli.display import printable
from labelmill.cli.rule_rows import show_source, show_uncovered
from labelmill.cli.rule_table import show_overview
from labelmill.config import load_config
from labelmill.pipeline.workbench import load_sheet
from labelmill.pipeline.workbench.looking import look_at_all, look_at_one
from labelmill.rules.overview import Overview
from labelmill.rules.views import SourceView, UncoveredView, uncovered_view
from labelmill_serving import InputError

app = typer.Typer()
SOURCE_ROWS = 5
UNCOVERED_ROWS = 20


@app.command()
def rules(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show this rule's rows, conflicts and errors.")
    ] = None,
    uncovered: Annotated[bool, typer.Option("--uncovered", help="Show rows that no rule votes on.")] = False,
    rows: Annotated[
        int | None,
        typer.Option(min=0, help=f"Rows in each list: {SOURCE_ROWS} for a rule, {UNCOVERED_ROWS} for --uncovered."),
    ] = None,
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show what each rule does, with no training. Exits with 2 if a rule is faulty."""
    view: Overview | SourceView | UncoveredView
    # A user's function may print, and standard output is the result's alone.
    with handled(as_json, date, config), contextlib.redirect_stdout(sys.stderr):
        if name is not None and uncovered:
            raise InputError("name a rule or give --uncovered, not both.")
        if name is None and not uncovered and rows is not None:
            raise InputError("the table has no rows to list. With --rows, name a rule or give --uncovered.")
        settings = load_config(config)
        if name is not None and settings.data.is_retired(name):
            raise InputError(f"the rule {name!r} is retired. To look at it, take it out of data.retired.")
        sheet = load_sheet(settings, optional_date(date))
        if name is not None:
            view = look_at_one(settings, sheet, name, SOURCE_ROWS if rows is None else rows)
        elif uncovered:
            view = uncovered_view(sheet, UNCOVERED_ROWS if rows is None else rows)
        else:
            view = look_at_all(settings, sheet)
    if as_json:
        print(json.dumps(view.model_dump(mode="json")))  # in ASCII, so that no control character reaches a terminal
    elif isinstance(view, Overview):
        show_overview(view, f" --date {sheet.date}" if date and sheet.date else "")
    elif isinstance(view, SourceView):
        show_source(view, sheet.kinds)
    else:
        show_uncovered(view, sheet.kinds)
    sys.stdout.flush()
    for fault in sheet.faults:
        print("error: " + "\n".join(map(printable, fault.splitlines())), file=sys.stderr)
    if sheet.faults:
        raise typer.Exit(BAD_INPUT)
