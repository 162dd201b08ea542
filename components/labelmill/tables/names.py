"""Columns' names."""

import itertools
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from labelmill_serving import InputError
from labelmill_serving.columns import as_numbers

MAX_COLUMNS = 10_000


def find_column(table: pa.Table, *wanted: str) -> str | None:
    """The first of the names that the table has, as the table spells it. Case is ignored if it must be."""
    folded = {name.casefold(): name for name in table.column_names}
    exact = (name for name in wanted if name in table.column_names)
    return next(itertools.chain(exact, filter(None, (folded.get(name.casefold()) for name in wanted))), None)


def require_column(table: pa.Table, file: str, role: str, *names: str) -> str:
    """As `find_column`, but a table without it is refused. `role` says what the column is for."""
    column = find_column(table, *names)
    if column is None:
        alternative = ", or set data.id" if role == "id" else ""
        raise InputError(
            f"{file} has no {role} column {names[0]!r}. Its columns are "
            f"{', '.join(map(repr, table.column_names[:20]))}. "
            f"Put the header on the first line and name that column{alternative}."
        )
    return column


def respell(table: pa.Table, known: Iterable[str]) -> pa.Table:
    """Rename columns that differ from a known name only by case."""
    known = set(known)
    renames = {find_column(table, name): name for name in known.difference(table.column_names)}
    return table.rename_columns([n if n in known else renames.get(n, n) for n in table.column_names])


def header(names: list[str], file: str) -> dict[int, str]:
    """The columns to keep, by position. The row numbers that pandas or R wrote beside the data are left out."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{file} has {len(names)} columns; the limit is {MAX_COLUMNS}. Remove some.")
    kept = {place: name.strip() for place, name in enumerate(names)}
    kept = {
        place: name for place, name in kept.items() if name and not name.startswith(("Unnamed: ", "__index_level_"))
    }
    seen: set[str] = set()
    for name in kept.values():
        if name in seen:
            raise InputError(
                f"{file} has two columns named {name[:60]!r}. Rename or remove one, or add a header if it has none."
            )
        seen.add(name)
    if not kept:
        raise InputError(f"{file} has no header. Put the columns' names on its first line.")
    return kept


def header_row(rows: list[list[str]], keys: Iterable[str]) -> int:
    """Which of a file's first rows is the header: the first that names a key column, or else the first full one.

    >>> header_row([["Sales report"], [], ["a", "b"], ["1", "2"]], ["id"])
    2
    """
    wanted, filled = {key.casefold() for key in keys}, [sum(bool(cell.strip()) for cell in row) for row in rows]
    named = (place for place, row in enumerate(rows) if wanted & {cell.strip().casefold() for cell in row})
    full = (place for place, count in enumerate(filled) if count > max(filled) / 2)
    return next(itertools.chain(named, full), 0)


def by_name(name: str) -> tuple[str, str]:
    """A sort key under which a change of case leaves the order as it is."""
    return name.casefold(), name


def without_index(table: pa.Table, keep: Iterable[str]) -> pa.Table:
    """Drop a column that pandas's `reset_index` or R named, if all it does is count the rows."""
    for name in {"index", "level_0", "X", "...1"}.intersection(table.column_names).difference(keep):
        numbers = as_numbers(table[name])[0]
        if len(numbers) > 2 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
            table = table.drop_columns(name)
    return table
