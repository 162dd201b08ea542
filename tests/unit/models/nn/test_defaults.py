import numpy as np
import pytest
import scipy.sparse as sp

from labelmill_models.inputs import check_features
from labelmill_models.nn import defaults


@pytest.mark.parametrize(
    ("x", "steps", "passes"),
    [
        pytest.param(np.ones((2560, 1)), None, 90, id="900 steps"),
        pytest.param(sp.csr_array((2560, 1)), None, 30, id="300 steps for a bag alone"),
        pytest.param(np.ones((100_000, 1)), None, 6, id="6 passes if that is more"),
        pytest.param(np.ones((2560, 1)), 30, 3, id="the steps that were asked for"),
        pytest.param(np.ones((2560, 1)), 1, 1, id="never less than a pass"),
    ],
)
def test_the_budget(x, steps, passes):
    budget = defaults.budget(check_features(x), steps)
    assert budget.rounds * budget.passes == passes
