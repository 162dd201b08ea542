import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from labelmill_serving.columns import as_numbers, as_strings

NOON = dt.datetime(2026, 1, 31, 12)
KEY = uuid.UUID(int=7)
PRINTED = [
    (Decimal("12"), pa.decimal128(38, 9), "12"),
    (Decimal("0"), pa.decimal128(38, 9), "0"),
    (Decimal("-0.00000015"), pa.decimal128(38, 9), "-0.00000015"),
    (Decimal("100"), pa.decimal128(38, 0), "100"),
    (Decimal("9" * 40 + ".50"), pa.decimal256(50, 2), "9" * 40 + ".5"),
    (np.float16(2), pa.float16(), "2"),
    (dt.timedelta(minutes=10), pa.duration("ns"), "600"),
    (dt.timedelta(milliseconds=1500), pa.duration("ms"), "1.5"),
    (NOON, pa.timestamp("s"), "2026-01-31T12:00:00"),
    (NOON.replace(microsecond=250_000), pa.timestamp("ns"), "2026-01-31T12:00:00.25"),
    (NOON, pa.timestamp("ms", "UTC"), "2026-01-31T12:00:00Z"),
    (NOON, pa.timestamp("us", "Asia/Tokyo"), "2026-01-31T21:00:00+09:00"),
    (NOON.date(), pa.date32(), "2026-01-31"),
    (NOON.date(), pa.date64(), "2026-01-31"),
    (NOON.time(), pa.time64("us"), "12:00:00"),
    (b"abc", pa.binary(), "abc"),
    (b"\xff\x00", pa.binary(2), "ff00"),
    (KEY.bytes, pa.uuid(), str(KEY)),
    (" a ", pa.dictionary(pa.int8(), pa.string()), "a"),
    ("a", pa.string_view(), "a"),
    ([0.1, None, 2], pa.list_(pa.float32()), "[0.1, null, 2]"),
    (["0.1", "007", "東京"], pa.large_list(pa.string()), '[0.1, "007", "東京"]'),
    ([[1], []], pa.list_(pa.list_(pa.int8()), 2), "[[1], []]"),
    ({"b": True, "a": None}, pa.struct({"b": pa.bool_(), "a": pa.int8()}), '{"b": true}'),
    ([("b", 1), ("a", 2)], pa.map_(pa.string(), pa.int8()), '{"a": 2, "b": 1}'),
]


@pytest.mark.parametrize(("value", "arrow_type", "text"), PRINTED, ids=lambda part: str(part)[:30])
def test_a_value_is_printed_by_its_type(value, arrow_type, text):
    values = pa.array([value, None, value], arrow_type)
    assert as_strings(values).to_pylist() == [text, "", text]
    assert as_strings(pa.chunked_array([values[1:], values[:1]])).to_pylist() == ["", text, text]
    assert as_strings(pa.chunked_array([], arrow_type)) == pa.array([], pa.large_string())


def test_decimals_and_durations_are_the_numbers_that_they_print_as():
    assert as_numbers(pa.array([Decimal("0.3")], pa.decimal128(38, 9)))[0].tolist() == [0.3]
    assert as_numbers(pa.array([1500], pa.duration("ms")))[0].tolist() == [1.5]
