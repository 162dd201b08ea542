import numpy as np
import pytest
from scipy.special import expit

from labelmill.labels.denoising import cautious_odds
from labelmill_serving.outputs import by_class

LOGITS = np.random.default_rng(0).normal(size=1000)


@pytest.mark.parametrize(("slope", "offset"), [(1, 0), (3, 2), (0.5, -0.5)])
def test_the_rows_that_leave_the_commonest_class_do_not_depend_on_calibration(slope, offset):
    scores = by_class(expit(slope * LOGITS + offset))
    leaving = np.flatnonzero((scores * cautious_odds(scores, counts=np.array([60, 40]))).argmax(axis=1))
    assert set(leaving) == set(np.argsort(LOGITS)[-2:])


def test_the_model_is_never_pushed_towards_the_rarer_class():
    assert cautious_odds(by_class(expit(LOGITS - 9)), counts=np.array([60, 40])).tolist() == [1, 1]
