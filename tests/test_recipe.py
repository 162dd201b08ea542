"""The default recipe on planted faults."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from labelmill_models import SDM, Student, recipe
from labelmill_models.ballot import Ballot
from labelmill_models.inputs import check_features
from labelmill_models.stopping import BestRound
from labelmill_models.trust import assess
from synthetic import make_arrays

FEATURES, VOTES, TRUTH = make_arrays(rows=4000, accuracies=(0.85, 0.8, 0.75), coverage=0.4)
NO_GOLD = np.full(len(TRUTH), -1)


def auc_of(model):
    features, _, truth = make_arrays(seed=1)
    return 100 * roc_auc_score(truth, model.predict_proba(features)[:, 1])


def test_a_useless_rule_its_clones_and_a_backwards_rule_do_little_harm():
    useless = np.where(FEATURES[:, 7] > 0.5, 1, -1)
    votes = np.column_stack([VOTES, *[useless] * 6, np.where(VOTES[:, 0] >= 0, 1 - VOTES[:, 0], -1)])
    teacher = SDM().fit(FEATURES, votes)
    student = Student(teacher).fit(FEATURES, votes)
    assert teacher.source_quality_[3:].sum() < 0.1
    assert auc_of(teacher) > auc_of(SDM().fit(FEATURES, VOTES)) - 1
    assert auc_of(student) > auc_of(teacher) - 0.5
    assert student.n_parameters_ < teacher.n_parameters_

    reliability = teacher.vote_reliability(votes)
    assert not reliability[votes < 0].any()
    assert reliability.sum(axis=1)[votes.max(axis=1) >= 0] == pytest.approx(1, abs=1e-5)
    assert reliability[votes == TRUTH[:, None]].mean() > 2 * reliability[votes == 1 - TRUTH[:, None]].mean()


@pytest.mark.parametrize("blur", [0.1, 0.5, 1.0])
def test_six_correlated_negative_rules_never_flip_a_unanimous_row(blur):
    noise = blur * np.random.default_rng(0).normal(size=(len(TRUTH), 6))
    votes = np.column_stack([VOTES, np.where(FEATURES[:, :1] + noise < 0, 0, -1)])
    trust = assess(check_features(FEATURES), votes, NO_GOLD)
    consensus = Ballot.count(votes, trust.weights, np.arange(9)).consensus
    positive, negative = (votes == 1).any(axis=1), (votes == 0).any(axis=1)
    assert consensus[positive & ~negative].min() > 0.99
    assert consensus[negative & ~positive].max() < 0.01


def test_source_quality_follows_the_sources_when_they_are_shuffled():
    rows = np.random.default_rng(0).permutation(len(TRUTH))
    quality = assess(check_features(FEATURES), VOTES, NO_GOLD).quality
    shuffled = assess(check_features(FEATURES[rows, ::-1]), VOTES[rows, ::-1], NO_GOLD).quality
    assert shuffled[::-1] == pytest.approx(quality, abs=1e-4)


def test_positive_only_rules_work_when_unvoted_rows_are_negative():
    assert auc_of(Student(SDM(unvoted="negative")).fit(FEATURES, np.where(VOTES == 1, 1, -1))) > 91


def test_one_percent_positives():
    features, votes, _ = make_arrays(rows=10_000, accuracies=(0.97, 0.95, 0.9), positives=0.01)
    assert auc_of(Student().fit(features, votes)) > 89


def test_gold_mends_misleading_rules_and_calibrates():
    votes = np.column_stack([FEATURES[:, 3] + FEATURES[:, 6] > 0, FEATURES[:, 3] + FEATURES[:, 7] > 0]).astype(int)
    without, model = (
        Student().fit(FEATURES, votes),
        Student().fit(FEATURES, votes, np.where(np.arange(4000) < 500, TRUTH, -1)),
    )
    assert (without.calibrated_, model.calibrated_) == (False, True)
    assert auc_of(without) < 70 < 91 < auc_of(model)
    scores = model.predict_proba(FEATURES[500:])[:, 1]
    for rows in (scores < 0.2, scores > 0.6):
        assert scores[rows].mean() == pytest.approx(TRUTH[500:][rows].mean(), abs=0.07)


def test_gold_tells_which_of_two_unrelated_sources_is_good():
    features, votes, truth = make_arrays(accuracies=(0.9, 0.5))
    assert assess(check_features(features), votes, np.where(np.arange(2000) < 500, truth, -1)).quality[0] > 0.8


@pytest.mark.parametrize(("later", "restored"), [(0.0, True), (1.4, False)])
def test_gold_stops_at_an_earlier_round_only_if_it_was_clearly_better(later, restored):
    features = check_features(FEATURES[:300])
    network = recipe.start_network(features, 0.3, seed=0)
    best = BestRound(network, np.ones(1), features, TRUTH[:300], {})
    for weight in (1.5, later):
        network.linear.assign(np.array([[weight], [1], [-1], [0.5], [0], [0], [0], [0]], np.float32))
        best.observe()
    assert best.settle() == restored
    assert network.linear.numpy()[0, 0] == pytest.approx(1.5 if restored else later)
