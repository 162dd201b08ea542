"""The default recipe: each of its mechanisms, and planted faults."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from labelmill_models import SDM, Student
from labelmill_models.inputs import check_features
from labelmill_models.nn.network import predict
from labelmill_models.sdm.recipe import Recipe
from synthetic import make_arrays


@pytest.fixture
def distil(uncompiled):
    """A student starts from its teacher's weights, so one pass is enough."""

    def fit_student(teacher, features, votes):
        with uncompiled():
            return Student(teacher, steps=1).fit(features, votes)

    return fit_student


@pytest.fixture(scope="module")
def without_mutual_denoising(sdm, data):
    return clone(sdm).set_params(preset=Recipe(alpha=0)).fit(data.features, data.votes)


def test_mutual_denoising_teaches_the_useless_sources_tower(sdm, without_mutual_denoising, data):
    def distance_from_the_best_tower(model):
        logits = predict(model.model_.networks[0], check_features(data.features))[:, :, 0]
        return np.abs(logits[:, model.tower_[3]] - logits[:, model.tower_[0]]).mean()

    assert distance_from_the_best_tower(sdm) < 0.85 * distance_from_the_best_tower(without_mutual_denoising)


def test_a_preset_with_other_settings_survives_saving(without_mutual_denoising, tmp_path):
    without_mutual_denoising.save(tmp_path / "model.keras")
    assert SDM.load(tmp_path / "model.keras").preset == Recipe(alpha=0)


def test_the_small_loss_filter_tells_a_sources_wrong_votes_from_its_right_ones(sdm, data):
    votes = data.votes[:, 0]
    weights = sdm.tower_weights()[:, sdm.tower_[0]]
    assert weights[votes == 1 - data.truth].mean() < 0.7 * weights[votes == data.truth].mean()


def test_right_votes_are_more_reliable_and_abstains_not_at_all(sdm, data):
    reliability = sdm.vote_reliability(data.votes)
    voted = data.votes.max(axis=1) >= 0
    assert reliability[voted].sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not reliability[data.votes < 0].any()
    right = data.votes == data.truth[:, None]
    wrong = data.votes == 1 - data.truth[:, None]
    assert reliability[right].mean() > 2 * reliability[wrong].mean()


def test_the_student_is_smaller_and_as_good(sdm, student, auc_of):
    assert student.n_parameters_ < sdm.n_parameters_ / 2
    assert auc_of(student) > auc_of(sdm) - 0.5


def test_a_useless_rule_its_clones_and_a_backwards_rule_do_little_harm(sdm, data, auc_of, distil):
    useless = np.where(data.features[:, 7] > 0.5, 1, -1)
    backwards = np.where(data.votes[:, 0] >= 0, 1 - data.votes[:, 0], -1)
    votes = np.column_stack([data.votes, *[useless] * 6, backwards])
    teacher = clone(sdm).fit(data.features, votes)
    assert teacher.source_quality_[4:].sum() < 0.1
    assert auc_of(teacher) > auc_of(sdm) - 1
    assert auc_of(distil(teacher, data.features, votes)) > auc_of(teacher) - 0.5


def test_positive_only_rules_find_one_percent_of_positives_when_unvoted_rows_are_negative(auc_of, distil):
    features, votes, _ = make_arrays(rows=5000, accuracies=(0.97, 0.95, 0.9), positives=0.01)
    votes = np.where(votes == 1, 1, -1)
    teacher = SDM(unvoted="negative", steps=400).fit(features, votes)
    assert auc_of(distil(teacher, features, votes)) > 89


def test_gold_mends_misleading_rules_and_calibrates(sdm, data, auc_of, distil):
    features, _, truth = data
    votes = (features[:, [3]] + features[:, [6, 7]] > 0).astype(int)
    assert roc_auc_score(truth, votes.sum(axis=1)) < 0.7
    has_gold = np.arange(len(truth)) < 500
    teacher = SDM(steps=120).fit(features, votes, np.where(has_gold, truth, -1))
    student = distil(teacher, features, votes)
    assert student.calibrated_
    assert not sdm.calibrated_
    assert auc_of(student) > 91
    scores = student.predict_proba(features[~has_gold])[:, 1]
    for rows in (scores < 0.2, scores > 0.6):
        assert scores[rows].mean() == pytest.approx(truth[~has_gold][rows].mean(), abs=0.07)


def test_a_small_days_wrong_votes_are_not_learned_by_heart():
    random = np.random.default_rng(0)
    features = random.normal(size=(3400, 10))
    truth = (features[:, 0] + features[:, 1] > 0).astype(int)
    votes = np.where(random.random((400, 3)) < 0.65, truth[:400, None], 1 - truth[:400, None])
    scores = SDM().fit(features[:400], votes).predict_proba(features[400:])[:, 1]
    assert roc_auc_score(truth[400:], scores) > 0.865


def test_a_tiny_day_still_learns_a_class_that_no_line_separates():
    random = np.random.default_rng(0)
    features = random.normal(size=(3040, 4))
    truth = (features[:, 0] * features[:, 1] > 0).astype(int)
    votes = np.where(random.random((40, 3)) < 0.7, truth[:40, None], -1)
    scores = SDM().fit(features[:40], votes).predict_proba(features[40:])[:, 1]
    assert roc_auc_score(truth[40:], scores) > 0.85
