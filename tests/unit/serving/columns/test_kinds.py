import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from labelmill_serving.columns import KINDS, infer_kind
from labelmill_serving.columns.times import read_time
from mixed_columns import PHRASES, make_reviews

HALF_PAST_TWO = int(dt.datetime(2026, 3, 25, 14, 30, tzinfo=dt.UTC).timestamp())


@pytest.mark.parametrize("language", PHRASES)
def test_sentences_are_text_in_any_script(language):
    reviews = make_reviews(np.random.default_rng(0), [True, False] * 100, [language] * 200)
    assert infer_kind(pa.array(reviews)) == "text"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["北京市", "乌鲁木齐市", "サンフランシスコ", "กรุงเทพมหานคร"], "categorical"),
        ([[0.5, 1.0], None, [2.0, 3.0]], "vector"),
        ([[1, 0, 3], [4, 4, 0]], "vector"),
        (["[0.5, 1.0]", "[2.5, -1]"], "vector"),
        ([[17], [4, 90]], "tags"),
        ([["red"], ["red", "blue"]], "tags"),
        (["['red']", "[]"], "tags"),
        (["[urgent] call back", "[spam] you won"], "text"),
        ([dt.date(2026, 1, 1)], "time"),
        (["2026-01-01 10:00", "NaT", "2026-01-02"], "time"),
        (["2026-01-01", "2026-13-45"], "categorical"),
        ([dt.timedelta(seconds=5)], "numeric"),
    ],
)
def test_inference(values, kind):
    assert infer_kind(pa.array(values)) == kind


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-25T14:30:00.999Z",
        "2026-03-25 23:30:00+09",
        "2026-03-25 14:30:00 UTC",
        "25.03.2026 14:30",
        "3/25/2026 2:30 PM",
        "Mar 25, 2026, 2:30 pm",
        "Wed, 25 Mar 2026 09:30:00 -0500",
        "20260325143000",
        f"{HALF_PAST_TWO}.5",
        f"{HALF_PAST_TWO}000000",
    ],
)
def test_spellings_of_one_time(text):
    assert read_time(text) == HALF_PAST_TWO


@pytest.mark.parametrize("text", ["3/4/2026", "2026", "46106", "25:00", "2026-03-25 14:30 EST", "1e999", "noon"])
def test_a_time_that_is_unclear_is_not_guessed(text):
    assert read_time(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "[0.5, -2, 0.001]",
        "[ 5.e-01 -2.e+00\n  1.e-03]",
        "{0.5,-2,0.001}",
        "tensor([[0.5000, -2.0000, 0.0010]])",
        "array([0.5, -2., 0.001], dtype=float32)",
        "[np.float32(0.5), np.float32(-2.0), np.float32(0.001)]",
    ],
)
def test_printed_vectors(text):
    assert KINDS["vector"].feed(pa.array([text])).tolist() == [pytest.approx([0.5, -2, 0.001])]
