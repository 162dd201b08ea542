"""Results as text for a terminal. Users' names are printed as they are, never read as markup."""

import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from labelmill.cli.hints import pasteable
from labelmill.store.outcome import Outcome

SHOWN_SOURCES = 15
SHOWN_WARNINGS = 2


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    drawn = Table(*headings, box=None)
    for row in rows:
        drawn.add_row(*(Text(printable("-" if cell is None else str(cell))) for cell in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 10_000
    with console.capture() as captured:
        console.print(drawn)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def figure(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"


def show_outcome(outcome: Outcome, width: int | None = None) -> None:
    """`width` wraps the decision, for a log viewer that would cut it off."""
    decision = f"{outcome.date}: {outcome.status}. {pasteable(outcome.reason)}"
    print(textwrap.fill(decision, width, break_on_hyphens=False) if width else decision)
    if outcome.auc:
        table(["", *outcome.auc], [[outcome.metric, *map(figure, outcome.auc.values())]])
    if outcome.sources:
        ranked = sorted(outcome.sources.items(), key=lambda pair: -pair[1].weight)
        rows = [[name, f"{source.coverage:.1%}", f"{source.weight:.3f}"] for name, source in ranked[:SHOWN_SOURCES]]
        if len(ranked) > SHOWN_SOURCES:
            rows.append([f"and {len(ranked) - SHOWN_SOURCES} more", "", ""])
        table(["source", "window coverage", "weight"], rows)
    if outcome.gold and outcome.gold.total:
        print(f"Gold: {outcome.gold.summary}")
    for warning in outcome.warnings[:SHOWN_WARNINGS]:
        print(f"Note: {printable(pasteable(warning))}")
    if len(outcome.warnings) > SHOWN_WARNINGS:
        print(f"The report has all {len(outcome.warnings)} notes.")
    deployed = f"version {outcome.deployed_version}" if outcome.deployed_version else "nothing yet"
    print(f"Deployed: {deployed}.")
    if outcome.threshold and outcome.threshold.value is not None:
        summary = printable(outcome.threshold.summary)
        print(textwrap.fill(summary, width) if width else summary)
    if outcome.report:
        print(f"Report: {outcome.report}")
