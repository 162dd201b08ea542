"""Tables of any length come in batches of bounded size, with the values and errors of the whole."""

import contextlib
import datetime as dt
import gc
import gzip
import json
import random
import sqlite3
import tracemalloc

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelmill import InputError, predict
from labelmill.tables import ROW_NUMBER, batches, read_table, stream_table
from labelmill.tables.database import Query
from synthetic import make_rows

FORMATS = ["csv", "jsonl", "parquet", "sqlite"]
ROWS = 5000  # several batches


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 1024)
    monkeypatch.setattr(batches, "BATCH_SIZE", 1 << 18)
    monkeypatch.setattr(batches, "HELD_BYTES", 1)


@pytest.fixture
def stream(monkeypatch):
    def batches_of(path):
        if path.suffix != ".sqlite":
            return stream_table([str(path)], ["id"])
        monkeypatch.setenv("ROWS_URL", f"sqlite:///{path}")
        query = Query(sql="select * from rows", date=dt.date.today(), variable="ROWS_URL", folder=path.parent, name="q")
        return query.batches()

    return batches_of


def save(frame, path):
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, double_precision=15)
    elif path.suffix == ".parquet":
        frame.to_parquet(path, use_dictionary=False, data_page_size=1 << 14)  # one row group
    else:
        with contextlib.closing(sqlite3.connect(path)) as database:
            frame.to_sql("rows", database, index=False)
    return path


def notes(rows, length):
    source = random.Random(0)
    texts = [f'"a",\n{source.randbytes(length // 2).hex()}' for _ in range(rows)]
    return pd.DataFrame({"id": [f"k{row}" for row in range(rows)], "note": texts})


def peak_bytes(stream, path):
    """Of Python and Arrow. benchmarks/streaming.py measures the whole process."""
    gc.collect()
    in_arrow = pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        peak_in_arrow = max(pa.total_allocated_bytes() - in_arrow for _ in stream(path))
        return peak_in_arrow + tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("rows", [1024, ROWS])
def test_every_row_comes_once_and_in_order(tmp_path, stream, suffix, rows):
    frame = notes(rows, length=10)
    tables = list(stream(save(frame, tmp_path / f"rows.{suffix}")))
    assert pa.concat_tables(tables).to_pydict() == frame.to_dict("list")
    assert max(map(len, tables)) == 1024


@pytest.mark.parametrize("suffix", ["csv", "parquet", "sqlite"])
def test_a_table_with_no_rows_still_has_a_batch(tmp_path, stream, suffix):
    (table,) = stream(save(notes(0, length=0), tmp_path / f"rows.{suffix}"))
    assert table.to_pydict() == {"id": [], "note": []}


@pytest.mark.parametrize("suffix", FORMATS)
def test_long_rows_make_batches_of_fewer_rows(tmp_path, stream, monkeypatch, suffix):
    monkeypatch.setattr(batches, "BATCH_ROWS", 65_536)
    short = max(map(len, stream(save(notes(ROWS, length=2), tmp_path / f"short.{suffix}"))))
    long = max(map(len, stream(save(notes(ROWS, length=400), tmp_path / f"long.{suffix}"))))
    assert long < short / 2


@pytest.mark.parametrize("suffix", FORMATS)
def test_memory_does_not_grow_with_the_rows(tmp_path, stream, suffix):
    paths = [save(notes(rows, length=600), tmp_path / f"{rows}.{suffix}") for rows in (10, 3000, 12_000)]
    _, small, large = (peak_bytes(stream, path) for path in paths)  # the first pays for the imports
    assert large < 1.5 * small


def test_a_row_group_is_not_held_whole(tmp_path):
    path = save(notes(20_000, length=600), tmp_path / "rows.parquet")
    peak = peak_bytes(lambda path: stream_table([str(path)], guess_numbers=False), path)
    assert peak < path.stat().st_size / 2


@pytest.mark.slow
def test_rows_too_long_for_duckdbs_first_memory_limit_are_read(tmp_path, stream):
    with (tmp_path / "rows.csv").open("w") as file:
        file.writelines(["id,note\n", *(f"{row},{'x' * 400_000}\n" for row in range(500))])
    assert sum(map(len, stream(tmp_path / "rows.csv"))) == 500


def test_the_last_batch_decides_the_decimal_mark_of_the_first(tmp_path):
    rows = "".join(f"k{row};1,234\n" for row in range(ROWS))
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(f"id;size\n{rows}last;2,5\n".encode()))
    assert next(stream_table([str(tmp_path / "rows.csv.gz")], ["id"]))["size"][0].as_py() == "1.234"


@pytest.mark.parametrize(
    ("name", "row", "last", "words"),
    [
        ("rows.csv", "id,a", b'x,"open', f"line {ROWS + 1}"),
        ("rows.csv", "id,a", b"x", "ends inside a row"),
        ("rows.csv", "id,é" + "e" * 1000, b"x,\xe9", "data.encoding"),
        ("rows.jsonl", '{"id": 1}', b'{"id": ', f"line {ROWS + 1}"),
    ],
    ids=["open quote", "short row", "another encoding", "half an object"],
)
def test_damage_at_the_end_is_refused_before_the_first_batch(tmp_path, name, row, last, words):
    (tmp_path / name).write_bytes(f"{row}\n".encode() * ROWS + last)
    with pytest.raises(InputError, match=words):
        next(stream_table([str(tmp_path / name)], ["id"], guess_numbers=False))


def test_a_field_of_the_last_json_line_is_a_column_of_every_batch(tmp_path):
    rows = [*({"id": row} for row in range(ROWS)), {"id": "last", "meta": {"tags": ["a"]}}]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, *_, last = stream_table([str(tmp_path / "rows.jsonl")], ["id"])
    assert first.schema == last.schema
    assert (first["meta.tags"][0].as_py(), last["meta.tags"][-1].as_py()) == (None, ["a"])


def test_a_word_in_a_querys_last_row_makes_its_column_text_in_every_batch(tmp_path, stream):
    with contextlib.closing(sqlite3.connect(tmp_path / "rows.sqlite")) as database, database:
        database.execute("create table rows (size)")
        database.executemany("insert into rows values (?)", [(size,) for size in [*range(ROWS), "none"]])
    sizes = pa.concat_tables(stream(tmp_path / "rows.sqlite"))["size"].to_pylist()
    assert sizes == [*map(str, range(ROWS)), "none"]


def test_files_of_one_table_share_their_types_and_their_row_numbers(tmp_path):
    numbers = save(pd.DataFrame({"size": range(ROWS)}), tmp_path / "part-0.parquet")
    (tmp_path / "part-1.csv").touch()
    words = save(pd.DataFrame({"size": ["007"]}), tmp_path / "part-2.csv")
    table = pa.concat_tables(stream_table([str(numbers), str(tmp_path / "part-1.csv"), str(words)], [ROW_NUMBER]))
    assert table.to_pydict() == {"size": [*map(str, range(ROWS)), "007"], ROW_NUMBER: list(range(1, ROWS + 2))}


def test_files_that_differ_in_a_column_give_no_batch(tmp_path):
    names = [str(save(pd.DataFrame({column: range(ROWS)}), tmp_path / f"{column}.csv")) for column in "ab"]
    with pytest.raises(InputError, match="differ in the column 'a'"):
        next(stream_table(names))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_predict_scores_a_file_in_batches_as_it_does_the_whole(two_days, tmp_path, suffix):
    features = make_rows(ROWS)[0]
    path = save(features, tmp_path / f"rows.{suffix}")
    assert predict(two_days.config, path, tmp_path / "scores.parquet") == ROWS
    scores = read_table([str(tmp_path / "scores.parquet")])
    assert pq.read_metadata(tmp_path / "scores.parquet").num_row_groups >= ROWS / 1024
    assert scores["id"].to_pylist() == features.id.tolist()
    assert scores["score"].to_numpy() == pytest.approx(predict(two_days.config, features).score.to_numpy(), abs=1e-6)
