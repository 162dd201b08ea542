"""The command that proposes rules."""

import contextlib
import importlib.util
import json
import sys
import textwrap
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, SomeDate, handled, optional_date
from labelmill.cli.display import printable
from labelmill.cli.rule_rows import excerpt
from labelmill.cli.rule_table import count
from labelmill.config import Config, load_config
from labelmill.config.rules import advice_on_classes, place_of_vote
from labelmill.errors import need_extras
from labelmill.pipeline.workbench import load_sheet
from labelmill.rules.suggesting.results import Suggestion, Suggestions
from labelmill.rules.views import Row
from labelmill_serving import InputError

app = typer.Typer()
WIDTH = 120
EXCERPT = 90
CELL = 20


@app.command()
def suggest(
    most: Annotated[int, typer.Option("--count", min=1, help="The most rules to propose.")] = 20,
    only: Annotated[str | None, typer.Option("--class", help="Propose rules for this class alone.")] = None,
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Propose new rules, as lines to paste under `rules:`. Nothing is trained or written."""
    # A user's function may print, and standard output is the result's alone.
    with handled(as_json, date, config), contextlib.redirect_stdout(sys.stderr):
        result = _suggestions(load_config(config), date, most, only)
    if as_json:
        fields = result.model_dump(mode="json")
        for item, found in zip(fields["suggestions"], result.suggestions, strict=True):
            item["rule"] = found.rule.model_dump(mode="json", exclude_unset=True)
        print(json.dumps(fields))
    else:
        _show(result)


def _suggestions(config: Config, date: str | None, most: int, only: str | None) -> Suggestions:
    classes = config.data.classes
    position = None if only is None else place_of_vote(only, classes)
    if only is not None and position is None:
        raise InputError(f"--class is {only!r}, which is no class. {advice_on_classes(only, classes)}")
    if not importlib.util.find_spec("sklearn"):  # the rest of the extra is not used here
        need_extras("train", needed_by="suggest uses scikit-learn, and so")
    from labelmill.rules.suggesting import suggesting

    sheet = load_sheet(config, optional_date(date))
    if sheet.faults:  # without that rule's votes, its rows would look uncovered
        raise InputError(" ".join(sheet.faults))
    taken = [config.data.id, *config.data.retired, *(rule.name for rule in config.all_rules() if rule.name)]
    result = suggesting.suggest(
        sheet, most, only=position, ignored=config.columns.ignore, declared=config.columns.kinds(), taken=taken
    )
    result.notes += [f"Votes have not arrived, so their rows count as uncovered: {name}." for name in sheet.awaited]
    result.notes += sheet.notes
    return result


def _show(result: Suggestions) -> None:
    """All but the rules' lines are comments, so any part of the output can be pasted."""
    day = f" of {result.date}" if result.date else ""
    found = f"{count(len(result.suggestions), 'suggestion')}. Paste those that you trust under `rules:`."
    _comment(
        f"No rule covers {result.uncovered:,} of the {count(result.rows, 'row')}{day}. "
        + (found if result.suggestions else "There is no rule to suggest.")
    )
    for suggestion in result.suggestions:
        print(f"\n  {suggestion.line}")
        rows = f"{suggestion.coverage:.1%}: {count(suggestion.rows, 'row')}, {suggestion.new_rows:,} new."
        _comment(f"{rows} {suggestion.evidence}", indent=4)
        for row in suggestion.examples:
            print(f"    #   {printable(row.id)}: {_example(row, suggestion)}")
    for column in dict.fromkeys(lead.column for lead in result.leads):
        terms = ", ".join(lead.term for lead in result.leads if lead.column == column)
        print()
        _comment(f"These are common in the uncovered rows of {column!r}, but nothing tells their class: {terms}.")
    if result.notes:
        print()
    for note in result.notes:
        _comment(note)


def _example(row: Row, suggestion: Suggestion) -> str:
    if row.match:
        return excerpt(row.values[row.match.column], (row.match.start, row.match.end), EXCERPT).plain
    names = sorted(row.values, key=lambda name: name != suggestion.column)
    cells = "  ".join(f"{printable(name)}={excerpt(row.values[name], size=CELL).plain}" for name in names)
    return cells if len(cells) <= EXCERPT else cells[:EXCERPT] + "..."


def _comment(text: str, indent: int = 0) -> None:
    start = " " * indent + "# "
    print(textwrap.fill(printable(text), WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False))
