"""The default recipe's weights for sources, on planted faults."""

import numpy as np
import pytest

from labelmill_models.consensus import WeightedVote
from labelmill_models.inputs import check_features
from labelmill_models.sdm.trust import assess
from synthetic import make_arrays

FEATURES, VOTES, TRUTH = make_arrays(rows=4000, accuracies=(0.85, 0.8, 0.75), coverage=0.4)
NO_GOLD = np.full(len(TRUTH), -1)


def test_vote_weights_follow_accuracy():
    features, votes, _ = make_arrays(rows=4000, accuracies=(0.9, 0.75, 0.62, 0.5))
    weights = assess(check_features(features), votes, NO_GOLD).weights
    assert np.argsort(-weights[1]).tolist() == [0, 1, 2, 3]
    assert weights[0, 0] > weights[0, 3]


def test_six_near_copies_of_a_negative_rule_do_not_outvote_the_accurate_sources():
    blurred = FEATURES[:, [3]] + 0.1 * np.random.default_rng(0).normal(size=(len(TRUTH), 6))
    negative_rules = np.where(blurred < 0, 0, -1)
    votes = np.column_stack([VOTES, negative_rules])
    two_positive_votes = (VOTES == 1).sum(axis=1) >= 2
    contested = two_positive_votes & (negative_rules == 0).all(axis=1)
    assert TRUTH[contested].mean() > 0.6
    assert WeightedVote.unweighted(votes).consensus[contested].max() < 0.5

    weights = assess(check_features(FEATURES), votes, NO_GOLD).weights
    assert weights[0, 3:].sum() < weights[0, :3].min()
    consensus = WeightedVote.count(votes, weights, tower=np.arange(9)).consensus
    assert (consensus[contested] > 0.5).mean() > 0.9


def test_source_quality_follows_the_sources_when_they_are_shuffled():
    rows = np.random.default_rng(0).permutation(len(TRUTH))
    quality = assess(check_features(FEATURES), VOTES, NO_GOLD).quality
    shuffled = assess(check_features(FEATURES[rows, ::-1]), VOTES[rows, ::-1], NO_GOLD).quality
    assert shuffled[::-1] == pytest.approx(quality, abs=1e-4)


def test_gold_tells_which_of_two_unrelated_sources_is_good():
    features, votes, truth = make_arrays(accuracies=(0.9, 0.5))
    gold = np.where(np.arange(len(truth)) < 500, truth, -1)
    assert assess(check_features(features), votes, gold).quality[0] > 0.8
