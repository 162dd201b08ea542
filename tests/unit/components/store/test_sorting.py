import numpy as np
import pyarrow as pa
import pytest

from labelmill.store import sorting
from labelmill.store.spill import Spill


@pytest.mark.parametrize("columns", [20, 200])
def test_a_wider_table_is_sorted_in_no_more_pages(monkeypatch, tmp_path, columns):
    pages = []
    write = Spill.write

    def counted_write(spill, page):
        pages.append(len(page))
        return write(spill, page)

    monkeypatch.setattr(Spill, "write", counted_write)
    monkeypatch.setattr(sorting, "RUN_BYTES", 50_000)
    monkeypatch.setattr(sorting, "PAGES_IN_A_RUN", 4)
    shuffled = np.random.default_rng(0).permutation(2048)
    table = pa.table({f"plus_{number}": shuffled + number for number in range(columns)})
    pieces = (table.slice(start, 64) for start in range(0, len(table), 64))
    assert pa.concat_tables(sorting.sort_tables(pieces, tmp_path)) == table.sort_by("plus_0")
    assert len(pages) == 16
