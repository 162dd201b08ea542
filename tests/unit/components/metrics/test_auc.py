import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from labelmill.metrics.auc import auc, interval


def test_auc_agrees_with_scikit_learn_on_ties():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=500)
    scores = (labels + random.normal(size=500)).round(1)
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))
    assert auc(np.ones(5), np.arange(5.0)) is None
    assert auc(labels, np.where(scores > 2, np.nan, scores)) is None


def test_repeating_an_id_does_not_narrow_the_interval():
    random = np.random.default_rng(0)
    labels, keys = random.integers(2, size=200), np.arange(200)
    ours, theirs = labels + random.normal(size=(2, 200))
    once = interval(labels, ours, keys, theirs)
    assert interval(*(np.tile(array, 9) for array in (labels, ours, keys, theirs))) == pytest.approx(once)
    assert once[0] < auc(labels, ours) - auc(labels, theirs) < once[1]
