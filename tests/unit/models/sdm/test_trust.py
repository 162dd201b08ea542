"""The default recipe's weights for sources, on planted faults."""

import numpy as np
import pytest
import scipy.sparse as sp

from labelmill_models.consensus import WeightedVote
from labelmill_models.inputs import Features, check_features, check_labels
from labelmill_models.sdm.trust import assess
from synthetic import make_arrays

FEATURES, VOTES, TRUTH = make_arrays(rows=4000, accuracies=(0.85, 0.8, 0.75), coverage=0.4)


def trust(features, votes, gold=None):
    return assess(check_features(features), check_labels(votes, gold, len(votes)))


def test_vote_weights_follow_accuracy():
    features, votes, _ = make_arrays(rows=4000, accuracies=(0.9, 0.75, 0.62, 0.5))
    weights = trust(features, votes).weights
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

    weights = trust(FEATURES, votes).weights
    assert weights[0, 3:].sum() < weights[0, :3].min()
    consensus = WeightedVote.count(votes, weights, tower=np.arange(9)).consensus
    assert (consensus[contested] > 0.5).mean() > 0.9


def test_source_quality_follows_the_sources_when_they_are_shuffled():
    rows = np.random.default_rng(0).permutation(len(TRUTH))
    quality = trust(FEATURES, VOTES).quality
    shuffled = trust(FEATURES[rows, ::-1], VOTES[rows, ::-1]).quality
    assert shuffled[::-1] == pytest.approx(quality, abs=1e-4)


def test_gold_tells_which_of_two_unrelated_sources_is_good():
    features, votes, truth = make_arrays(accuracies=(0.9, 0.5))
    gold = np.where(np.arange(len(truth)) < 500, truth, -1)
    assert trust(features, votes).quality[0] < 0.5
    assert trust(features, votes, gold).quality[0] > 0.8


def test_a_few_labels_that_fit_the_weights_leave_them_alone():
    gold = np.where(np.arange(len(TRUTH)) < 50, TRUTH, -1)
    assert trust(FEATURES, VOTES, gold).weights == pytest.approx(trust(FEATURES, VOTES).weights)


def test_a_constant_column_beside_a_bag_changes_no_weight():
    bag = sp.csr_array((FEATURES > 0.5).astype(np.float32))
    alone = trust(bag, VOTES)
    beside = trust(Features(np.zeros((len(TRUTH), 1), np.float32), bag), VOTES)
    assert beside.weights == pytest.approx(alone.weights, abs=1e-4)
    assert beside.ridge.bag == pytest.approx(alone.ridge.bag)


def test_rules_balance_the_classes_and_a_crowd_does_not():
    rules = np.column_stack([np.where(FEATURES[:, 0] > 1, 1, -1), np.where(FEATURES[:, 2] > 0, 0, -1)])
    assert trust(FEATURES, rules).balance > 0.9
    assert trust(FEATURES, VOTES).balance < 0.2


def test_a_narrow_rule_keeps_a_weight_without_support_and_a_broad_one_does_not():
    good = [np.where(FEATURES[:, 0] > 2.5, 1, -1), np.where(FEATURES[:, 1] > 2.2, 1, -1)]
    negative = np.where(FEATURES[:, 2] > 0, 0, -1)
    weights = []
    for threshold in (1.7, 0):
        unsupported = np.where(FEATURES[:, 7] > threshold, 1, -1)
        weights.append(trust(FEATURES, np.column_stack([*good, negative, unsupported])).weights[1, 3])
    narrow, broad = weights
    assert narrow > 0.3
    assert broad < narrow / 2


def test_the_mirror_image_of_a_good_rule_is_muted():
    good = np.where(FEATURES[:, 0] > 2.8, 1, -1)
    weights = trust(FEATURES, np.column_stack([VOTES, good, np.where(good == 1, 0, -1)])).weights
    assert weights[1, 3] > 0.3
    assert weights[0, 4] < 0.02


def test_a_mirror_image_changes_no_other_weight():
    broad = (FEATURES[:, 0] > 0).astype(int)
    alone = trust(FEATURES, np.column_stack([VOTES, broad])).weights
    mirrored = trust(FEATURES, np.column_stack([VOTES, broad, 1 - broad])).weights
    assert mirrored[:, :4] == pytest.approx(alone, abs=0.01)


def test_a_broad_rule_earns_nothing_from_rows_that_get_few_votes():
    short = FEATURES[:, 7] > 0.5
    votes = np.where(short[:, None] & (np.random.default_rng(0).random(VOTES.shape) < 0.6), -1, VOTES)
    weights = trust(FEATURES, np.column_stack([votes, np.where(short, 1, -1)])).weights
    assert weights[1, 3] < 0.3


def test_many_classes_weigh_workers_by_accuracy():
    random = np.random.default_rng(0)
    truth = random.integers(6, size=1500)
    features = np.eye(6)[truth] + random.normal(size=(1500, 6))
    votes = np.where(random.random((1500, 4)) < [0.9, 0.6, 0.35, 0], truth[:, None], random.integers(6, size=(1500, 4)))
    found = trust(features, np.where(random.random(votes.shape) < 0.6, votes, -1))
    assert found.weights.shape == (6, 4)
    assert np.argsort(-found.quality).tolist() == [0, 1, 2, 3]
    assert found.quality[3] < 0.03


def test_gold_that_lacks_a_class_leaves_the_votes_for_it_alone():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=1500)
    features = np.eye(3)[truth] + random.normal(size=(1500, 3))
    votes = np.where(random.random((1500, 4)) < 0.7, truth[:, None], random.integers(3, size=(1500, 4)))
    with_gold = trust(features, votes, np.where(truth == 2, -1, truth))
    assert with_gold.weights[2] == pytest.approx(trust(features, votes).weights[2])
