import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from labelmill.metrics.majority import plain_vote
from labelmill.steps.validate.agreement import by_pair


@pytest.mark.parametrize("classes", [2, 5])
def test_the_mean_over_pairs_is_scikit_learns_one_against_one_auc(classes):
    random = np.random.default_rng(0)
    votes = random.integers(-1, classes, 300)
    scores = random.integers(1, 4, (300, classes)) + np.eye(classes)[votes]  # with many ties
    scores /= scores.sum(axis=1, keepdims=True)
    cast = votes >= 0
    expected = roc_auc_score(votes[cast], scores[cast] if classes > 2 else scores[cast, 1], multi_class="ovo")
    assert by_pair(votes, scores).auc[np.triu_indices(classes, 1)].mean() == pytest.approx(expected)


def test_a_minority_vote_never_wins_among_many_classes_though_only_two_are_cast():
    votes = np.array([[0, 0, 1], [0, 0, 0]])
    assert (plain_vote(votes, "ignore").tolist(), plain_vote(votes, "ignore", classes=3).tolist()) == ([1, 0], [0, 0])
