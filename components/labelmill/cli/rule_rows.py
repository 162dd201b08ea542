"""The rows behind a rule's figures, as text for a terminal."""

import re
from collections.abc import Mapping

from rich.text import Text

from labelmill.cli.display import printable
from labelmill.cli.rule_table import change_in_words, count, say, show_figures, show_gold, show_notes, show_scope
from labelmill.config.classes import listed
from labelmill.rules.views import Row, Selection, SourceView, UncoveredView
from labelmill_serving.columns import Kind

TEXT = "text"
EXCERPT = 200  # characters of a text
CELL = 40  # and of any other value
SHOWN_COLUMNS = 16
SHOWN_VOTES = 6


def show_source(view: SourceView, kinds: Mapping[str, Kind]) -> None:
    figures = view.rules[view.name]
    show_scope(view)
    print()
    show_figures(view.rules)
    print()
    show_gold(view)
    if figures.change:
        say(f"Since the last look, {change_in_words(figures)}.")

    def show(title: str, selection: Selection) -> None:
        _show_selection(title, selection, view, kinds)

    for title, selection in (("Gained", view.gained), ("Lost", view.lost)):
        if selection and selection.total:
            show(f"{title} since the last look: {count(selection.total, 'row')}.", selection)
    show(f"Fires on {count(view.fires.total, 'row')}.", view.fires)
    others = listed([f"{name} ({rows:,})" for name, rows in view.conflicts_with.items()], SHOWN_VOTES)
    conflicts = f"Conflicts on {count(view.conflicts.total, 'row')}, with {others}."
    show(conflicts if others else "No conflicts.", view.conflicts)
    if view.gold.used:
        show(f"Wrong on {count(view.errors.total, 'row')} with gold.", view.errors)
    show_notes(view)


def show_uncovered(view: UncoveredView, kinds: Mapping[str, Kind]) -> None:
    show_scope(view)
    _show_selection(f"No rule votes on {count(view.uncovered.total, 'row')}.", view.uncovered, view, kinds)
    show_notes(view)


def excerpt(text: str, span: tuple[int, int] | None = None, size: int = EXCERPT) -> Text:
    """The start of a text, or the part around `span`, which is marked.

    >>> excerpt("one two three four five six", (8, 13), size=13).plain
    '...two [[three]] fou...'
    """
    if span is None:
        return Text(_on_one_line(text[:size]) + "..." * (len(text) > size))
    start, end = span
    context = max(size - (end - start), size // 2) // 2
    before = "..." * (start > context) + _on_one_line(text[max(start - context, 0) : start])
    after = _on_one_line(text[end : end + context]) + "..." * (len(text) > end + context)
    return Text.assemble(before, (f"[[{excerpt(text[start:end], size=size // 2).plain}]]", "bold"), after)


def _on_one_line(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))


def _show_selection(
    title: str, selection: Selection, view: SourceView | UncoveredView, kinds: Mapping[str, Kind]
) -> None:
    if selection.held_back:
        title += f" {selection.held_back:,} are held back for the gate."
    if 0 < len(selection.rows) < selection.total - selection.held_back:
        title += f" A sample of {len(selection.rows):,}:"
    print()
    say(Text(printable(title), style="bold"))
    for row in selection.rows:
        say(Text(printable(_heading(row, view)), style="dim"), indent=2)
        for line in _values(row, view.reads if isinstance(view, SourceView) else [], kinds):
            say(line, indent=4)


def _heading(row: Row, view: SourceView | UncoveredView) -> str:
    parts = [f"id {row.id}" + (f" of {row.date}" if row.date != view.date else "")]
    if row.gold is not None:
        parts.append(f"gold: {row.gold}")
    if isinstance(view, SourceView) and row.votes:
        own = row.votes.get(view.name)
        # The rule itself comes first, and then those that vote otherwise.
        sources = sorted(row.votes, key=lambda name: (name != view.name, row.votes[name] == own))
        parts.append(listed([f"{name}: {row.votes[name]}" for name in sources], SHOWN_VOTES))
    return " | ".join(parts)


def _values(row: Row, reads: list[str], kinds: Mapping[str, Kind]) -> list[Text]:
    """The columns that the rule reads, and the texts; or any columns, if it is not known which it reads."""
    texts = [name for name in row.values if kinds.get(name) == TEXT]
    names = [name for name in dict.fromkeys([*reads, *texts, *([] if reads else row.values)]) if name in row.values]
    lines = []
    cells = []
    for name in names[:SHOWN_COLUMNS]:
        span = (row.match.start, row.match.end) if row.match and row.match.column == name else None
        if span or name in texts:
            label = f"{printable(name)}: " if len(names) > 1 else ""
            lines.append(Text.assemble(label, excerpt(row.values[name] or "(empty)", span)))
        else:
            cells.append(f"{printable(name)}={excerpt(row.values[name], size=CELL).plain}")
    if len(names) > SHOWN_COLUMNS:
        cells.append(f"and {count(len(names) - SHOWN_COLUMNS, 'more column')}")
    return [*lines, Text("  ".join(cells))] if cells else lines
