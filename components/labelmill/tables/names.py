"""Columns' names."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from labelmill_serving import InputError
from labelmill_serving.columns import as_numbers

MAX_COLUMNS = 10_000
TOP_ROWS = 50  # the header is looked for among these
INDEX_NAMES = {"index", "level_0", "X", "...1"}


def find_column(table: pa.Table, *wanted: str) -> str | None:
    """The first of the names that the table has, as the table spells it, or None if it has none of them.

    Args:
        table: The table to search.
        *wanted: Names, in order of preference. Case is ignored only if none of them matches exactly.

    Example:
        >>> find_column(pa.table({"ID": [1], "age": [30]}), "key", "id")
        'ID'
    """
    names = table.column_names
    present = set(names)
    for name in wanted:
        if name in present:
            return name
    by_folded_name = {name.casefold(): name for name in names}
    for name in wanted:
        if found := by_folded_name.get(name.casefold()):
            return found
    return None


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
    """Rename columns that differ from a known name only by case.

    Args:
        table: The table whose columns to rename.
        known: The names, as they should be spelled.

    Example:
        >>> respell(pa.table({"AGE": [30], "City": ["Oslo"]}), ["age"]).column_names
        ['age', 'City']
    """
    known = set(known)
    by_folded_name = {name.casefold(): name for name in table.column_names}
    renames = {}
    for name in known.difference(table.column_names):
        found = by_folded_name.get(name.casefold())
        if found not in known:
            renames[found] = name
    return table.rename_columns([renames.get(name, name) for name in table.column_names])


def header(names: list[str], file: str) -> dict[int, str]:
    """The columns to keep, by position. The row numbers that pandas or R wrote beside the data are left out."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{file} has {len(names)} columns; the limit is {MAX_COLUMNS}. Remove some.")
    kept = {}
    for position, cell in enumerate(names):
        name = cell.strip()
        if name and not name.startswith(("Unnamed: ", "__index_level_")):
            kept[position] = name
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


def header_row(rows: list[list[str]], keys: Sequence[str]) -> int:
    """Which of a file's first rows is the header: the first that names a key column, or else the first full one.

    A row whose texts happen to hold delimiters is no header: most rows, above and below it, are as wide as the first.

    >>> header_row([["Sales report"], [], ["a", "b"], ["1", "2"]], ["id"])
    2
    """
    for position, row in enumerate(rows):
        if names_a_key(row, keys):
            return position
    filled_cells = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = [position for position, count in enumerate(filled_cells) if count]
    if not used:
        return 0
    full = next(position for position in used if filled_cells[position] > max(filled_cells) / 2)
    like_first = [position for position in used if len(rows[position]) == len(rows[used[0]])]
    is_exception = full not in like_first and like_first[-1] > full and len(like_first) > len(used) / 2
    return used[0] if is_exception else full


def names_a_key(row: list[str], keys: Sequence[str]) -> bool:
    """Whether one of the row's cells is one of `keys`, ignoring case and the spaces around it."""
    wanted = {key.casefold() for key in keys}
    return any(cell.strip().casefold() in wanted for cell in row)


def by_name(name: str) -> tuple[str, str]:
    """A sort key under which a change of case leaves the order as it is.

    Args:
        name: A column's name.

    Example:
        >>> sorted(["Zone", "age", "City"], key=by_name)
        ['age', 'City', 'Zone']
    """
    return name.casefold(), name


def without_index(table: pa.Table, keep: Iterable[str]) -> pa.Table:
    """Drop a column that pandas's `reset_index` or R named, if all it does is count the rows.

    Args:
        table: The table to drop it from.
        keep: Names of columns that stay whatever they hold.

    Example:
        >>> table = pa.table({"index": [0, 1, 2], "age": [30, 41, 25]})
        >>> without_index(table, keep=[]).column_names
        ['age']
    """
    candidates = INDEX_NAMES.intersection(table.column_names).difference(keep)
    for name in candidates:
        numbers, _ = as_numbers(table[name])
        if len(numbers) > 2 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
            table = table.drop_columns(name)
    return table
