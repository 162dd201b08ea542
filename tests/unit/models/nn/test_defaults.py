import numpy as np
import pytest
import scipy.sparse as sp

from labelmill_models.dataset import Arrays
from labelmill_models.inputs import Features, check_features, check_labels
from labelmill_models.nn import defaults
from labelmill_models.nn.penalties import Ridge

BAG_AND_A_CONSTANT = Features(np.ones((2560, 1)), sp.csr_array((2560, 1)))


def dataset(x, classes=2):
    features = check_features(x)
    return Arrays(features, check_labels(np.ones((len(features), 1)), None, len(features), classes=classes))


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
    budget = defaults.budget(dataset(x), steps)
    assert budget.rounds * budget.passes == passes


@pytest.mark.parametrize(("classes", "passes"), [(2, 90), (10, 60), (100, 30)])
def test_many_classes_on_a_large_vocabulary_take_fewer_steps(classes, passes):
    budget = defaults.budget(dataset(Features(np.arange(2560)[:, None], sp.csr_array((2560, 50_000))), classes))
    assert budget.rounds * budget.passes == passes


@pytest.mark.parametrize(("rows", "passes"), [(2560, 180), (100_000, 6)])
def test_two_workers_each_take_the_steps_and_share_the_least_passes(rows, passes):
    budget = defaults.budget(dataset(np.arange(rows)[:, None]), workers=2)
    assert budget.rounds * budget.passes == passes


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        pytest.param(np.ones((50, 1)), 1e-3, id="so few rows that it stops rising"),
        pytest.param(np.ones((1000, 1)), 5e-4, id="few rows"),
        pytest.param(np.ones((10_000, 1)), 1.5e-4, id="many rows"),
        pytest.param(sp.csr_array((500, 1)), 1.5e-4, id="a bag"),
    ],
)
def test_the_towers_penalty_rises_on_few_dense_rows(x, expected):
    penalties = defaults.penalties(dataset(x), Ridge(dense=1), shares=np.array([0.5, 0.5]))
    assert (penalties.towers, penalties.head) == (expected, expected)
