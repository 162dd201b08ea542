"""The table of rules, as text for a terminal."""

import datetime as dt
import shlex
import shutil

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from labelmill.cli.display import printable
from labelmill.cli.hints import command
from labelmill.config.classes import listed
from labelmill.rules.figures import CONFIDENCE
from labelmill.rules.overview import Change, Overview, Scope, SourceFigures

GAP = "  "
CLASS_WIDTH = 24
SHOWN_CHANGES = 15


def show_overview(overview: Overview, options: str) -> None:
    """`options` are those that a hint must repeat to be about the same rows."""
    show_scope(overview)
    if overview.rules:
        print()
        show_figures(overview.rules)
        print()
        _show_totals(overview)
        show_gold(overview)
    elif not overview.faults:
        say("There are no rules yet. Add one under `rules:` in the config.")
    _show_changes(overview)
    show_notes(overview)
    for need in overview.run_needs:
        say(f"A run will need {need}.")
    _show_hints(overview, options)


def say(text: str | Text, indent: int = 0) -> None:
    """Print a paragraph at the terminal's width. Nothing in a string is read as markup or as an escape code."""
    console = Console(highlight=False, width=_width())
    with console.capture() as captured:
        console.print(
            Padding(Text(printable(text)) if isinstance(text, str) else text, (0, 0, 0, indent), expand=False)
        )
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(value: float) -> str:
    """
    >>> [share(value) for value in (0, 0.0001, 0.25, 0.9999)]
    ['0.0%', '<0.1%', '25.0%', '>99.9%']
    """
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"


def show_scope(scope: Scope) -> None:
    day = f" of {scope.date}" if scope.date else ""
    say(f"{count(scope.rows, 'row')}{day}, from {scope.origin}")


def show_figures(sources: dict[str, SourceFigures]) -> None:
    headings = ["rule", "class", "coverage", "overlaps", "conflicts", "accuracy on gold"]
    rows = [
        [name, _classes(each.classes), *map(share, (each.coverage, each.overlaps, each.conflicts)), _accuracy(each)]
        for name, each in sources.items()
    ]
    has_gold = any(each.gold_votes for each in sources.values())
    _show_table([row if has_gold else row[:-1] for row in [headings, *rows]], numbers=range(2, 5))


def show_gold(scope: Scope) -> None:
    gold = scope.gold
    if not gold.used and not gold.held_back:
        say("No gold: accuracy needs some true labels, in the file that data.gold names.")
        return
    earlier = f" ({gold.from_earlier_days:,} from earlier days)" if gold.from_earlier_days else ""
    labels = count(gold.used, "gold label") + earlier
    if gold.classes > 1:
        say(f"Accuracy is on {labels}, with a {CONFIDENCE:.0%} interval.")
    else:
        say(f"Accuracy needs gold of two classes, and has {labels}{' of one' if gold.used else ''}.")
    if gold.held_back:
        say(f"Held back for the gate: {count(gold.held_back, 'more label')}.")


def show_notes(scope: Scope) -> None:
    for note in scope.notes:
        say(f"Note: {note}")


def change_in_words(figures: SourceFigures) -> str:
    change = figures.change
    assert change
    if change.coverage_then is None:
        return "new"
    parts = []
    if change.gained is None:
        rows = f"the rows of {change.date_then}" if change.date_then else "other rows"
        parts.append(f"coverage {share(change.coverage_then)} on {rows} -> {share(figures.coverage)}")
    elif change.gained or change.lost or change.switched:
        parts.append(f"{count(change.gained, 'row')} gained, {change.lost:,} lost")
        if change.switched:
            parts.append(f"{change.switched:,} given another class")
        parts.append(f"coverage {share(change.coverage_then)} -> {share(figures.coverage)}")
    else:
        parts.append("the same votes")
    then = _on_gold(change.gold_accuracy_then, change.gold_votes_then or 0)
    now = _on_gold(figures.gold_accuracy, figures.gold_votes)
    if then != now:
        parts.append(f"accuracy {then} -> {now}")
    if change.status == "data":
        cause = "the data changed"
    else:
        cause = "edited" if change.same_data else "edited, and the data changed too"
    return f"{cause}: {', '.join(parts)}"


def _width() -> int:
    return max(shutil.get_terminal_size().columns, 40)


def _show_table(rows: list[list[str]], numbers: range) -> None:
    """A name that does not fit the first column gets a line of its own, so that it can be copied whole."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    room = _width() - sum(widths[1:]) - len(GAP) * len(widths[1:])
    widths[0] = max([len(rows[0][0]), *(width for row in rows if (width := cell_len(row[0])) <= room)])
    for row in rows:
        if cell_len(row[0]) > widths[0]:
            print(row[0])
            row[0] = ""
        spaces = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [spaces[place] + cell if place in numbers else cell + spaces[place] for place, cell in enumerate(row)]
        print(GAP.join(cells).rstrip())


def _classes(names: list[str]) -> str:
    text = printable(", ".join(names))
    if len(names) > 1 and cell_len(text) > CLASS_WIDTH // 2:
        return f"{len(names)} classes"
    shown = Text(text or "-")
    shown.truncate(CLASS_WIDTH - 8, overflow="ellipsis")
    return shown.plain


def _accuracy(figures: SourceFigures) -> str:
    if figures.gold_accuracy is None or figures.gold_low is None or figures.gold_high is None:
        return "   -"
    interval = f"{100 * figures.gold_low:.0f}-{100 * figures.gold_high:.0f}"
    return f"{figures.gold_accuracy:4.0%} ({interval}) of {figures.gold_votes}"


def _on_gold(accuracy: float | None, votes: int) -> str:
    return "unknown" if accuracy is None else f"{accuracy:.0%} of {votes}"


def _show_totals(overview: Overview) -> None:
    rows = [
        [name, str(each.sources), f"{each.rows:,}", share(each.coverage)]
        for name, each in overview.classes.items()
        if each.rows
    ]
    if rows:
        _show_table([["class", "rules", "rows", "coverage"], *rows], numbers=range(1, 4))
        print()
    say(f"Covered: {share(overview.covered)}. No rule votes on {count(overview.uncovered_rows, 'row')}.")
    if overview.classes_without_votes:
        say(f"No rule votes for: {listed(overview.classes_without_votes, most=100)}.")


def _show_changes(overview: Overview) -> None:
    if overview.first_look or not (overview.rules or overview.removed):
        return
    changed = {name: each for name, each in overview.rules.items() if each.change}
    if not changed and not overview.removed:
        say("Nothing has changed since the last look.")
        return
    print("\nSince the last look:")
    # An edit to a Python file's shared code may touch many functions, and change the votes of few.
    idle = [name for name, each in changed.items() if _is_idle_edit(each.change)]
    changed = {name: each for name, each in changed.items() if name not in idle}
    by_data = [name for name, each in changed.items() if each.change and each.change.status == "data"]
    by_data.sort(key=lambda name: -_moved(changed[name]))
    for name in [*(name for name in changed if name not in by_data), *by_data[:SHOWN_CHANGES]]:
        say(f"{name}: {change_in_words(changed[name])}", indent=2)
    if len(by_data) > SHOWN_CHANGES:
        say(f"The data moved {count(len(by_data) - SHOWN_CHANGES, 'more rule')} less; --json has them.", indent=2)
    if idle:
        say(f"{listed(idle)}: edited, with the same votes", indent=2)
    for name in overview.removed:
        say(f"{name}: removed", indent=2)
    print()


def _is_idle_edit(change: Change | None) -> bool:
    return change is not None and change.status == "edited" and change.gained == change.lost == change.switched == 0


def _moved(figures: SourceFigures) -> float:
    return abs(figures.coverage - ((figures.change and figures.change.coverage_then) or 0))


def _show_hints(overview: Overview, options: str) -> None:
    """The rule most worth reading is one that was just written, or else the one with the most conflicts."""

    def interest(name: str) -> tuple[bool, float]:
        figures = overview.rules[name]
        return figures.change is not None and figures.change.status != "data", figures.conflicts

    if typable := [name for name in overview.rules if name.isprintable() and not name.startswith("-")]:
        name = shlex.quote(max(typable, key=interest))
        print(f"A rule's rows: `{command(f'rules {name}{options}')}`")
    if overview.uncovered_rows:
        print(f"Rows with no vote: `{command(f'rules --uncovered{options}')}`")
        print(f"Ideas for rules: `{command(f'suggest{options}')}`")
    if not overview.run_needs and not overview.faults:
        print(f"Train and deploy: `{command(f'run --date {overview.date or dt.date.today()}')}`")
