"""An external merge sort of tables, by their first column."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.store.spill import Spill, Spilled

RUN_BYTES = 96 << 20
PAGES_IN_A_RUN = 64
COLUMN_BYTES = 1024  # the least of each column on a page


class _Page(NamedTuple):
    first: int | bytes  # its lowest value
    rows: Spilled


def sort_tables(tables: Iterable[pa.Table], folder: Path | None) -> Iterator[pa.Table]:
    """The tables' rows, ordered by a first column of whole numbers or of bytes. Runs of them wait in `folder`.

    Rows that tie come in one table, in any order. Memory holds a run, and about a page of every other run.

    >>> tables = [pa.table({"n": [3, 1]}), pa.table({"n": [2]})]
    >>> pa.concat_tables(sort_tables(tables, None)).to_pydict()
    {'n': [1, 2, 3]}
    """
    spill = Spill(folder)
    pages: list[_Page] = []
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        if size >= _run_bytes(table):
            pages += _write_run(_take_sorted(held), spill)
            size = 0
        held.append(table)
        size += table.nbytes
    if pages:
        pages += _write_run(_take_sorted(held), spill)
        yield from _merge(pages)
    elif held:
        yield _take_sorted(held)


def _run_bytes(table: pa.Table) -> int:
    """A page takes time for each column, so pages of one size would make the sort quadratic in the columns."""
    return max(RUN_BYTES, PAGES_IN_A_RUN * COLUMN_BYTES * table.num_columns)


def _write_run(run: pa.Table, spill: Spill) -> list[_Page]:
    rows = 1 + len(run) // PAGES_IN_A_RUN
    return [_Page(run[0][start].as_py(), spill.write(run.slice(start, rows))) for start in range(0, len(run), rows)]


def _merge(pages: list[_Page]) -> Iterator[pa.Table]:
    """Pages are read in the order of their lowest values. A row below the next page's is in its final place."""
    held: list[pa.Table] = []
    size = 0
    waiting = 0  # the size of the rows that were left over, which would be sorted too often if few came to them
    for page in sorted(pages, key=lambda page: page.first):
        if held and size >= max(_run_bytes(held[0]) // 2, waiting):
            table = _take_sorted(held)
            ready = pc.sum(pc.less(table[0], pa.scalar(page.first, table[0].type))).as_py()
            yield table.slice(0, ready)
            held.append(table.slice(ready))
            waiting = held[0].nbytes
            size = 0
        held.append(page.rows.read())
        size += held[-1].nbytes
    yield _take_sorted(held)


def _take_sorted(held: list[pa.Table]) -> pa.Table:
    """Empties the list, so that each column is freed as soon as it has been sorted."""
    schema = held[0].schema
    columns = pa.concat_tables(held).columns
    held.clear()
    is_numeric = pa.types.is_integer(schema.types[0])
    order = pa.array(np.argsort(columns[0].to_numpy())) if is_numeric else pc.sort_indices(columns[0])
    return pa.table([columns.pop(0).take(order) for _ in schema], schema=schema)
