from math import log

import numpy as np
import pytest

from labelmill_models import CVL, label_view
from labelmill_models.cvl import choose, co_teaching_loss


def test_eq_4_counts_each_sources_votes_by_class():
    votes = np.array([[0, 1], [0, -1], [1, -1], [1, 1], [-1, 1]])
    two_sided, one_sided = label_view.confusions(votes, np.array([0, 0, 0, 1, 1]), 2, prior=0)
    assert two_sided == pytest.approx(np.array([[2 / 3, 1 / 3], [0, 1]]))
    assert one_sided == pytest.approx(np.array([[0, 1 / 3], [0, 1]]))


def test_eq_2_multiplies_the_sources_that_voted():
    matrices = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.3, 0.7]]])
    posterior = np.exp(label_view.log_posterior(np.array([[0, 1], [-1, 1]]), matrices))
    assert posterior[:, 0] == pytest.approx([0.36 / (0.36 + 0.14), 0.4 / 1.1])


def test_small_losses_are_kept_and_outliers_among_them_dropped():
    losses = np.array([[0.1], [0.1], [0.1], [0.1], [1.1], [9.0]], np.float32)
    assert choose(losses, 0.8, 9.0).numpy().ravel().tolist() == [1, 1, 1, 1, 1, 0]
    assert choose(losses, 0.8, 1.5).numpy().ravel().tolist() == [1, 1, 1, 1, 0, 0]  # mean 0.3, deviation 0.4


def test_eq_6_trains_each_network_on_its_peers_choice_with_classes_balanced():
    labels = np.array([0, 0, 0, 1])
    right = np.array([[0.9, 0.2], [0.8, 0.7], [0.1, 0.6], [0.5, 0.4]], np.float32)  # each drops its worst row
    first = np.where(labels[:, None] == 0, right, 1 - right)
    loss = co_teaching_loss(np.log(np.stack([first, 1 - first], axis=2)), {"labels": labels, "keep": 0.75, "rho": 9.0})
    one = -(log(0.8) + log(0.1)) / 4 - log(0.5) / 2
    two = -(log(0.2) + log(0.7)) / 4 - log(0.4) / 2
    assert float(loss) == pytest.approx(one + two, rel=1e-5)


def test_many_classes_and_the_planted_confusions_are_recovered():
    random = np.random.default_rng(0)
    truth = random.integers(5, size=3000)
    features = 3 * np.eye(5)[truth] + random.normal(size=(3000, 5))
    shifted = np.where(random.random(3000) < 0.4, (truth + 1) % 5, truth)
    careless = np.where(random.random((3000, 2)) < 0.5, random.integers(5, size=(3000, 2)), truth[:, None])
    votes = np.column_stack([shifted, careless])
    model = CVL().fit(features, votes)
    assert (model.predict(features) == truth).mean() > 0.9
    assert np.diagonal(np.roll(model.confusions_[0], -1, axis=1)) == pytest.approx([0.4] * 5, abs=0.1)
    reliability, right = model.vote_reliability(votes), votes == truth[:, None]
    assert reliability[right].mean() > 0.75 > 0.35 > reliability[~right].mean()
