import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from labelmill.metrics.auc import auc, interval


def scores_for(labels, true_auc, random):
    return random.normal(size=(len(labels), 4)) + 2**0.5 * norm.ppf(true_auc) * np.eye(4)[labels]


def test_it_is_the_mean_of_each_class_against_the_rest():
    labels = np.repeat([0, 1, 2, 3], [50, 30, 20, 2])
    scores = scores_for(labels, 0.8, np.random.default_rng(0)).round(1)
    each = [roc_auc_score(labels == label, scores[:, label]) for label in range(4)]
    assert auc(labels, scores) == pytest.approx(np.mean(each))
    assert auc(labels, scores, [0, 2]) == pytest.approx(np.mean([each[0], each[2]]))
    assert auc(labels, scores, []) is None


@pytest.mark.parametrize("rows_of_an_id", [1, 4])
def test_the_interval_holds_the_true_difference_nine_times_in_ten(rows_of_an_id):
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2, 3], [80, 40, 10, 10])
    rows = np.repeat(np.arange(len(labels)), rows_of_an_id)
    held = []
    for _ in range(300):
        ours = scores_for(labels, 0.85, random)
        theirs = scores_for(labels, 0.8, random)
        low, high = interval(labels[rows], ours[rows], rows, theirs[rows])
        held.append(low <= 0.05 <= high)
    assert np.mean(held) == pytest.approx(0.9, abs=0.05)


def test_a_class_of_one_row_gives_no_narrow_interval():
    labels = np.repeat([0, 1, 2, 3], [50, 50, 50, 1])
    scores = scores_for(labels, 0.8, np.random.default_rng(0))
    assert interval(labels, scores, np.arange(len(labels))) == (0, 1)
