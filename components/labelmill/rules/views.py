"""The rows behind a source's figures, and those that no source votes on. None shows a row of the gate's gold."""

import datetime as dt
import difflib
import unicodedata
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from labelmill.config.classes import listed
from labelmill.rules.overview import Scope, SourceFigures, scope_of
from labelmill.rules.sheet import Definition, Sheet
from labelmill_serving import InputError
from labelmill_serving.columns import as_shown, as_strings


class Match(BaseModel):
    """Where a pattern or a word was found, in characters of the column's value."""

    column: str
    start: int
    end: int


class Row(BaseModel):
    id: str
    date: dt.date | None
    votes: dict[str, str]  # the class, for each source that voted
    gold: str | None
    values: dict[str, str]
    match: Match | None = None


class Selection(BaseModel):
    total: int
    held_back: int  # of those, the rows that have the gate's gold
    rows: list[Row]  # a sample of the others


class SourceView(Scope):
    name: str
    rules: dict[str, SourceFigures]  # has this source alone
    reads: list[str]  # [] if that is not known
    fires: Selection
    conflicts: Selection
    conflicts_with: dict[str, int]  # rows, by the source that votes otherwise; the most first
    errors: Selection  # on the gold that is not the gate's
    gained: Selection | None = None  # since the last look, if that was at the same rows
    lost: Selection | None = None


class UncoveredView(Scope):
    uncovered: Selection


def find_source(sheet: Sheet, name: str) -> str:
    """The name as the sheet spells it. Like a file's header, it may be given in any case."""
    by_folded_name = {source.casefold(): source for source in sheet.sources}
    if name in sheet.sources:
        return name
    if name.casefold() in by_folded_name:
        return by_folded_name[name.casefold()]
    if faults := [fault for fault in sheet.faults if repr(name).casefold() in fault.casefold()]:
        raise InputError(faults[0])
    close = difflib.get_close_matches(name.casefold(), by_folded_name, n=1)
    close = close or [folded for folded in by_folded_name if name.casefold() in folded]
    if close:
        advice = f"Did you mean {by_folded_name[close[0]]!r}?"
    elif sheet.sources:
        advice = f"The rules are {listed([repr(source) for source in sheet.sources])}."
    else:
        advice = "Add it under `rules:` in the config."
    raise InputError(" ".join([f"there is no rule {name!r}.", advice, *sheet.faults]))


def source_view(sheet: Sheet, name: str, figures: SourceFigures, size: int, then: np.ndarray | None) -> SourceView:
    """`size` rows of each kind. `then` has the source's votes at the last look, if they are known."""
    place = sheet.sources.index(name)
    own = sheet.votes[:, place]
    definition = sheet.definitions.get(name)
    opposed = (own[:, None] >= 0) & (sheet.votes >= 0) & (sheet.votes != own[:, None])
    counts = opposed.sum(axis=0)

    def selected(mask: np.ndarray) -> Selection:
        return select_rows([(sheet, mask)], size, definition)

    errors = [
        (part, part.has_open_gold & (part.votes[:, place] >= 0) & (part.votes[:, place] != part.gold))
        for part in sheet.with_earlier
    ]
    return SourceView(
        **dict(scope_of(sheet)),
        name=name,
        rules={name: figures},
        reads=definition.columns if definition else [],
        fires=selected(own >= 0),
        conflicts=selected(opposed.any(axis=1)),
        conflicts_with={sheet.sources[at]: counts[at] for at in np.argsort(-counts, kind="stable") if counts[at]},
        errors=select_rows(errors, size, definition),
        gained=None if then is None else selected((then < 0) & (own >= 0)),
        lost=None if then is None else selected((then >= 0) & (own < 0)),
    )


def uncovered_view(sheet: Sheet, size: int) -> UncoveredView:
    is_uncovered = sheet.votes.max(axis=1, initial=-1) < 0
    return UncoveredView(**dict(scope_of(sheet)), uncovered=select_rows([(sheet, is_uncovered)], size))


def select_rows(
    parts: Sequence[tuple[Sheet, np.ndarray]], size: int, definition: Definition | None = None
) -> Selection:
    """Every view takes its rows from here. Files are often sorted, so they are a sample, and the same one each time."""
    selection = Selection(total=0, held_back=0, rows=[])
    for sheet, mask in parts:
        selection.total += int(mask.sum())
        selection.held_back += int((mask & sheet.for_the_gate).sum())
        shuffled = np.random.default_rng(0).permutation(len(mask))
        places = shuffled[(mask & ~sheet.for_the_gate)[shuffled]][: size - len(selection.rows)]
        selection.rows += _rows(sheet, places, definition)
    return selection


def _rows(sheet: Sheet, places: np.ndarray, definition: Definition | None) -> list[Row]:
    if not len(places):
        return []
    table = sheet.table.take(places)
    values = {name: as_shown(table[name], sheet.kinds.get(name)).to_pylist() for name in table.column_names}
    matches: list[Match | None] = [None] * len(places)
    if definition and definition.rule and definition.rule.column and definition.columns[0] in values:
        from labelmill.rules.spans import first_matches  # only a project with such a rule waits for the regex package

        column = definition.columns[0]
        values[column] = [unicodedata.normalize("NFC", text) for text in as_strings(table[column]).to_pylist()]
        spans = first_matches(definition.rule, values[column])
        matches = [Match(column=column, start=span[0], end=span[1]) if span else None for span in spans]
    names = sheet.class_names
    return [
        Row(
            id=sheet.ids[place].as_py(),
            date=sheet.date if sheet.dates is None else sheet.dates[place].as_py(),
            votes={sheet.sources[at]: names[sheet.votes[place, at]] for at in np.flatnonzero(sheet.votes[place] >= 0)},
            gold=names[sheet.gold[place]] if sheet.gold[place] >= 0 else None,
            values={name: cells[row] or "" for name, cells in values.items()},
            match=matches[row],
        )
        for row, place in enumerate(places.tolist())
    ]
