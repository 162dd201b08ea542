import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from labelmill_models import CVL


def test_many_classes_and_the_planted_confusions_are_recovered():
    random = np.random.default_rng(0)
    truth = random.integers(5, size=3000)
    features = 3 * np.eye(5)[truth] + random.normal(size=(3000, 5))
    shifted = np.where(random.random(3000) < 0.4, (truth + 1) % 5, truth)
    careless = np.where(random.random((3000, 2)) < 0.5, random.integers(5, size=(3000, 2)), truth[:, None])
    votes = np.column_stack([shifted, careless])

    model = CVL(steps=300).fit(features, votes)
    assert (model.predict(features) == truth).mean() > 0.9
    votes_for_the_next_class = np.diagonal(np.roll(model.confusions_[0], -1, axis=1))
    assert votes_for_the_next_class == pytest.approx([0.4] * 5, abs=0.1)
    reliability = model.vote_reliability(votes)
    right = votes == truth[:, None]
    assert reliability[right].mean() > 0.75
    assert reliability[~right].mean() < 0.35


def test_a_lone_source_a_silent_source_and_batches_without_positives(data):
    features = data.features[:1200]
    lone = features[:, 0] >= np.sort(features[:, 0])[-3]  # three positives for five batches
    model = CVL(steps=200).fit(features, np.column_stack([lone, np.full(len(lone), -1)]))
    assert roc_auc_score(lone, model.predict_proba(features)[:, 1]) > 0.8
    assert model.source_quality_.tolist() == [1, 0]
