import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from labelmill.steps.encode.fitting import fit_encoder

START = dt.datetime(2024, 1, 1)


def encoder_of(days):
    """Fitted on every hour of so many days."""
    times = [START + dt.timedelta(hours=hour) for hour in range(24 * days)]
    encoder = fit_encoder(pa.table({"at": times}), {"at": "time"})
    return lambda *times: encoder.encode([pa.table({"at": list(times)})], len(times)).dense


@pytest.mark.parametrize(
    ("days", "first", "second", "differ"),
    [
        (14, "2030-06-04T09:00", "2030-06-04T10:00", True),  # the hour
        (14, "2030-06-04T09:00", "2030-06-05T09:00", True),  # the weekday
        (14, "2030-06-04T09:00", "1960-02-09T09:59", False),
        (90, "2030-06-04T09:00", "2030-06-11T09:00", True),  # the day of the month
        (90, "2030-02-04T09:00", "2030-03-04T09:00", False),
        (200, "2024-01-15T09:00", "2024-04-15T09:00", True),  # how late it is
        (200, "2030-02-04T09:00", "2030-03-04T09:00", False),
        (400, "2030-02-04T09:00", "2030-03-04T09:00", True),  # the month
    ],
)
def test_a_part_of_the_calendar_counts_once_training_spans_it(days, first, second, differ):
    one, other = encoder_of(days)(first, second)
    assert np.array_equal(one, other) != differ


def test_any_time_is_encoded_between_0_and_1():
    dense = encoder_of(400)("0001-01-01", "9999-12-31T23:59:59", None)
    assert ((dense >= 0) & (dense <= 1)).all()
    assert dense[:, 0].tolist() == [0, 0, 1]
