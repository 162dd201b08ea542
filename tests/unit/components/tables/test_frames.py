import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from labelmill import InputError
from labelmill.tables.frames import Frame
from labelmill_serving.columns import as_strings

NOON = dt.datetime(2026, 1, 31, 12)


@pytest.mark.parametrize(
    ("values", "printed"),
    [
        (pd.Series(["a", None, np.nan, pd.NA, pd.NaT], dtype=object), ["a", "", "", "", ""]),
        (pd.Series([1, 2.0, "x", True, NOON, [1]]), ["1", "2", "x", "true", "2026-01-31T12:00:00", "[1]"]),
        (pd.Series([1.5, True]), ["1.5", "true"]),
        (pd.Series([NOON.date(), NOON, 7]), ["2026-01-31", "2026-01-31T12:00:00", "7"]),
        (pd.Series([2**70, 1]), [str(2**70), "1"]),
        (pd.Series([decimal.Decimal("1.50"), None]), ["1.5", ""]),
        (pd.Series([1, None], dtype="Int64"), ["1", ""]),
        (pd.Series([True, None], dtype="boolean"), ["true", ""]),
        (pd.Series(pd.Categorical([2, None, "b"])), ["2", "", "b"]),
        (pd.Series(pd.cut([1, 7], [0, 5, 10])), ["(0, 5]", "(5, 10]"]),
        (pd.Series(pd.PeriodIndex(["2026-01", None], freq="M")), ["2026-01", ""]),
        (pd.Series(pd.arrays.SparseArray([0.5, np.nan])), ["0.5", ""]),
        (pd.Series([np.float32([1, 2]), np.nan, np.float64([3, 4]), (5, 6)]), ["[1, 2]", "", "[3, 4]", "[5, 6]"]),
        (pd.Series([{"b", "a"}, {"c"}]), ['["a", "b"]', '["c"]']),
        (pd.Series([[1, "a"], [2]]), ['[1, "a"]', "[2]"]),
        (pd.Series(["broken \ud83d"], dtype=object), ["broken ?"]),
        (pl.Series([1, "x", None], dtype=pl.Object), ["1", "x", ""]),
        (pl.Series(["a", None], dtype=pl.Categorical), ["a", ""]),
        (pl.Series(["a", None], dtype=pl.Enum(["b", "a"])), ["a", ""]),
        (pl.Series([[1.0, 2.0], None], dtype=pl.Array(pl.Float32, 2)), ["[1, 2]", ""]),
    ],
)
def test_a_column_of_any_type_is_read(values, printed):
    table = Frame.of(values.rename("x"), "features").read([], {}, guess_numbers=False)
    assert as_strings(table["x"]).to_pylist() == printed


def test_columns_are_named_by_text_and_only_once():
    table = pd.DataFrame([[1, 2, 3]], columns=[0, ("price", "mean"), 2.5])
    assert Frame.of(table, "features").table.column_names == ["0", "price.mean", "2.5"]
    with pytest.raises(InputError, match="features has two columns named '1'"):
        Frame.of(pd.DataFrame([[1, 2]], columns=[1, "1"]), "features").read([], {}, guess_numbers=False)


@pytest.mark.parametrize(
    ("given", "words"), [(np.zeros((2, 2)), "got ndarray"), (pl.LazyFrame({"a": [1]}), r"collect\(\)")]
)
def test_what_is_no_table_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        Frame.of(given, "features")


def test_an_answer_has_an_index_of_its_own():
    given = pd.DataFrame({"a": [1, 2]}, index=pd.Index([5, 5], name="key"))
    answer = Frame.of(given, "features").in_kind(pa.table({"score": [0.1, 0.2]}))
    assert answer.index.equals(given.index)
    answer.index.name = "other"
    assert given.index.name == "key"
