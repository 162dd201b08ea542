import numpy as np
import pytest
import scipy.sparse as sp

from labelmill_models.inputs import Features, check_features
from labelmill_models.nn import defaults

BAG_AND_A_CONSTANT = Features(np.ones((2560, 1)), sp.csr_array((2560, 1)))


@pytest.mark.parametrize(
    ("x", "steps", "passes"),
    [
        pytest.param(np.arange(2560)[:, None], None, 90, id="900 steps"),
        pytest.param(sp.csr_array((2560, 1)), None, 30, id="300 steps for a bag alone"),
        pytest.param(BAG_AND_A_CONSTANT, None, 30, id="and for a bag beside a constant column"),
        pytest.param(np.ones((100_000, 1)), None, 6, id="6 passes if that is more"),
        pytest.param(np.arange(2560)[:, None], 30, 3, id="the steps that were asked for"),
        pytest.param(np.arange(2560)[:, None], 1, 1, id="never less than a pass"),
    ],
)
def test_the_budget(x, steps, passes):
    budget = defaults.budget(check_features(x), steps)
    assert budget.rounds * budget.passes == passes


@pytest.mark.parametrize(("outputs", "passes"), [(1, 90), (10, 60), (100, 30)])
def test_many_classes_on_a_large_vocabulary_take_fewer_steps(outputs, passes):
    budget = defaults.budget(Features(np.arange(2560)[:, None], sp.csr_array((2560, 50_000))), outputs=outputs)
    assert budget.rounds * budget.passes == passes
