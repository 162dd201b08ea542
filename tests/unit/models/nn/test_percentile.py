import numpy as np
import pytest
from keras import ops

from labelmill_models.nn.percentile import group_percentiles


def percentiles_of(values, groups, count, percentile):
    tensors = ops.convert_to_tensor(values, "float32"), ops.convert_to_tensor(groups, "int32")
    return ops.convert_to_numpy(group_percentiles(*tensors, count, percentile))


@pytest.mark.parametrize("percentile", [0, 37.5, 80, 100])
def test_gives_numpys_answer_for_ties_zeros_and_values_of_every_size(percentile):
    random = np.random.default_rng(0)
    by_group = [
        random.lognormal(sigma=12, size=1001),
        random.integers(3, size=500),
        1 + random.integers(40, size=333) * np.finfo(np.float32).eps,
        [0.0, -0.0, 5.0],
        [7.0],
    ]
    by_group = [np.asarray(values, np.float32) for values in by_group]
    groups = np.repeat(np.arange(len(by_group)), [len(values) for values in by_group])
    found = percentiles_of(np.concatenate(by_group), groups, len(by_group), percentile)
    assert found.tolist() == [np.percentile(values, percentile, method="higher") for values in by_group]


def test_an_empty_group_leaves_the_others_alone():
    assert percentiles_of([3.0, 1.0, 2.0], [2, 2, 2], 4, 50)[2] == 2
