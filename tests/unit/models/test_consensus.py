import numpy as np
import pytest

from labelmill_models.consensus import WeightedVote
from labelmill_models.inputs import check_soft

VOTES = np.array([[1, 1, -1], [0, -1, 0], [1, 0, 0], [-1, -1, 1], [-1, -1, -1]])
WEIGHTS = np.array([[1, 1, 0.01], [3, 1, 0.01]])  # of negative votes, and of positive ones
VOTE = WeightedVote.count(VOTES, WEIGHTS, tower=np.array([0, 1, 1]))


def test_the_consensus_is_the_weighted_share_of_positive_votes():
    assert VOTE.consensus[:, 0] == pytest.approx([1, 0, 3 / 4.01, 1, 0.5])


def test_a_tower_learns_its_own_sources_and_the_consensus_where_they_abstain():
    assert VOTE.labels[2, :, 0].tolist() == [1, 0]
    assert VOTE.labels[3, :, 0].tolist() == [1, 1]
    assert VOTE.tower_share[3].tolist() == [0, 1]


def test_a_row_with_light_votes_counts_for_little_and_one_with_none_for_nothing():
    assert VOTE.voted.tolist() == [True, True, True, False, False]
    assert VOTE.confidence[:3].mean() == pytest.approx(1)
    assert 0 < VOTE.confidence[3] < 0.01
    assert VOTE.confidence[4] == 0


def test_a_soft_vote_counts_for_both_classes():
    soft = check_soft({1: [0.75, 0.5, np.nan, np.nan, np.nan]}, VOTES)
    vote = WeightedVote.count(VOTES, WEIGHTS, np.array([0, 1, 1]), soft)
    assert vote.consensus[:, 0] == pytest.approx([3.75 / 4, *VOTE.consensus[1:, 0]])
    assert vote.labels[0, :, 0].tolist() == [1, 0.75]


@pytest.mark.parametrize("soft", [{3: [0.5] * 5}, {"a": [0.5] * 5}, {0: [0.5]}, {0: [85] * 5}])
def test_probabilities_that_do_not_fit_the_votes_are_refused(soft):
    with pytest.raises(ValueError, match="soft"):
        check_soft(soft, VOTES)


BROAD_AND_NARROW = np.array([[0, -1, -1]] * 900 + [[0, 1, -1]] * 50 + [[-1, 1, -1]] * 50 + [[-1, -1, 2]] * 100)


def test_balanced_classes_count_alike_and_the_narrow_rule_wins_its_conflicts():
    plain = WeightedVote.unweighted(BROAD_AND_NARROW, classes=3)
    assert plain.shares[0] > 0.8
    assert plain.consensus[900].tolist() == [0.5, 0.5, 0]

    balanced = WeightedVote.count(BROAD_AND_NARROW, np.ones((3, 3)), np.arange(3), balance=1)
    assert balanced.shares == pytest.approx([1 / 3] * 3, abs=0.02)
    assert balanced.consensus[900, 1] > 0.9
    assert balanced.consensus.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_three_rules_are_surer_than_one():
    votes = np.array([[1, 1, 1], [1, -1, -1], [0, 0, 0], [0, -1, -1]])
    three, one = WeightedVote.count(votes, np.ones((2, 3)), np.arange(3), balance=1).consensus[:2, 0]
    assert 1 > three > one > 0.5
