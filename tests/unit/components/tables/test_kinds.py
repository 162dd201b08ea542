"""A value is rewritten only as its column's kind or its type says."""

import datetime as dt
import io
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelmill import InputError
from labelmill.tables.records import PRINTED


def parquet(**columns):
    with io.BytesIO() as stream:
        pq.write_table(pa.table(columns), stream)
        return stream.getvalue()


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_only_numeric_columns_lose_their_decimal_commas(read, name):
    cells = ["1,5", "2,25", "NA"]
    text = "id;Price;boxes;note\n" + "".join(";".join([cell] * 4) + "\n" for cell in cells)
    content = text if name == "rows.csv" else parquet(id=cells, Price=cells, boxes=cells, note=cells)
    table = read(content, name, kinds={"price": "numeric", "boxes": "categorical", "note": "text"})
    assert table == {"id": cells, "Price": ["1.5", "2.25", ""], "boxes": cells, "note": cells}


def test_dates_and_missing_spellings_arrive_as_written(read):
    table = read("id,code\nNone,NA\n01.02.2026,04.03.2025\n007,5.0\n", kinds={"code": "categorical"})
    assert table == {"id": ["None", "01.02.2026", "007"], "code": ["NA", "04.03.2025", "5.0"]}


def test_a_column_of_unknown_kind_is_rewritten_only_on_request(read):
    content = "id;size\na;1.234,5\nb;2,5\n"
    assert read(content)["size"] == ["1234.5", "2.5"]
    assert read(content, guess_numbers=False)["size"] == ["1.234,5", "2,5"]


def test_a_word_in_a_numeric_column_stays_for_validation_to_quote(read):
    assert read("id;size\na;1,5\nb;see note\n", kinds={"size": "numeric"})["size"] == ["1.5", "see note"]


def test_an_ambiguous_number_is_refused_unless_it_is_a_category(read):
    content = "id;size\na;1,234\nb;5,678\n"
    with pytest.raises(InputError, match="column 'size': '1,234' is ambiguous"):
        read(content, kinds={"size": "numeric"})
    assert read(content, kinds={"size": "categorical"})["size"] == ["1,234", "5,678"]


def test_parquet_is_read_by_type(read):
    token = uuid.UUID(int=7)
    kept = {"price": [Decimal("1.234")], "seen": [dt.datetime(2026, 3, 4, 5)], "image": [[0.5, 1.0]], "tier": ["None"]}
    nested = [{"pages": 3, "author": {"age": 40}}]
    table = read(parquet(id=pa.array([token.bytes], pa.uuid()), meta=nested, **kept), "rows.parquet")
    assert table == {"id": [str(token)], "meta.pages": [3], "meta.author.age": [40], **kept}


def test_json_has_the_same_columns_as_parquet(read):
    content = '{"id": 1, "meta": null, "image": [0.5]}\n{"id": 2, "meta": {"pages": 3}, "image": null}\n'
    assert read(content, "rows.jsonl") == {"id": ["1", "2"], "meta.pages": [None, "3"], "image": [["0.5"], None]}
    assert read(content, "rows.jsonl", kinds={"meta": "categorical"})["meta"] == [None, {"pages": "3"}]


def test_for_an_earlier_releases_model_json_objects_and_lists_stay_text(read):
    content = '{"id": 1, "meta": {"a": true, "n": 1.50}, "tags": [1, 2]}\n{"id": 2, "meta": {"b": "x"}, "tags": []}\n'
    columns = read(content, "rows.jsonl", kinds={"meta": PRINTED, "tags": PRINTED})
    assert columns["meta"] == ['{"a": true, "n": "1.50"}', '{"b": "x"}']
    assert columns["tags"] == ['["1", "2"]', "[]"]
