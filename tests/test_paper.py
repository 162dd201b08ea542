"""SDM's equations on cases small enough to work out on paper."""

from math import exp, log, sqrt

import numpy as np
import pytest

from labelmill_models import SDM, Student, paper
from labelmill_models.cognition import Cognition, Settings, fit_quality, others_prediction, reliability
from labelmill_models.towers import sdm_loss
from synthetic import make_arrays


def logit(probabilities):
    probabilities = np.array(probabilities, np.float32)
    return np.log(probabilities / (1 - probabilities))


def test_eq_7_keeps_each_class_below_its_own_threshold_and_averages_the_epochs():
    labels = np.array([[1], [1], [0], [0]], np.float32)
    cognition = Cognition(labels, np.ones(4, bool), np.ones(1), Settings(epochs=2, percentile=50))
    cognition.observe(1, logit([[0.3], [0.2], [0.01], [0.02]]))  # both positives lose more than any negative
    assert cognition.memory["small"].ravel().tolist() == [1, 0, 1, 0]
    cognition.observe(2, logit([[0.3], [0.2], [0.02], [0.01]]))
    assert cognition.memory["small"].ravel().tolist() == [1, 0, 0.5, 0.5]
    cognition.observe(3, logit([[0.1], [0.9], [0.02], [0.01]]))  # after t0
    assert cognition.memory["small"].ravel().tolist() == [1, 0, 0.5, 0.5]


def test_eq_8_and_9():
    # Tower 1 predicts (0.8, 0.6), of length 1, for (1, 0). Tower 2 predicts (0.5, 0.5) for (0, 1).
    labels, logits = np.eye(2, dtype=np.float32), logit([[0.8, 0.5], [0.6, 0.5]])
    first = exp(8) / (exp(8) + exp(10 / sqrt(2)))
    assert fit_quality(logits, labels, 0.1) == pytest.approx([first, 1 - first], rel=1e-4)
    cognition = Cognition(labels, np.ones(2, bool), np.ones(2), Settings())
    cognition.observe(1, logits)
    cognition.observe(2, np.zeros((2, 2), np.float32))  # equal cosines
    assert cognition.memory["quality"][0] == pytest.approx((first + 0.5) / 2, rel=1e-4)
    assert cognition.memory["logits"] == pytest.approx(0.9 * logits)


def test_eq_10():
    weights = reliability(np.array([[1, 0.5, 0], [0, 0, 0]]), np.array([0.5, 0.25, 0.25]))
    assert weights == pytest.approx(np.array([[0.8, 0.2, 0], [1 / 3, 1 / 3, 1 / 3]]), abs=1e-5)


def test_eq_11_leaves_each_tower_out():
    found = others_prediction(np.array([[0.5, 0.3, 0.2]]), np.array([[2.0, -1.0, 4.0]]))
    assert found[0] == pytest.approx([1 / (1 + exp(-z)) for z in (0.5 / 0.5, 1.8 / 0.7, 0.7 / 0.8)])


def test_eq_5_12_and_13():
    batch = {"labels": [[1.0, 0.0]], "trust": [[1.0, 1.0]], "others": [[0.5, 0.9]], "need": [[0.25, 0.75]], "alpha": 2}
    own = -log(0.8) - log(0.6)
    mutual = -0.25 * (0.5 * log(0.8) + 0.5 * log(0.2)) - 0.75 * (0.9 * log(0.4) + 0.1 * log(0.6))
    loss = sdm_loss(logit([[[0.8], [0.4]]]), {name: np.float32(value) for name, value in batch.items()})
    assert float(loss) == pytest.approx(own + 2 * mutual, rel=1e-5)


def test_eq_14():
    values, weights = np.tile([10, 20, 30], (20_000, 1)), np.tile([0.7, 0, 0.3], (20_000, 1))
    drawn = paper.select(values, weights, np.random.default_rng(0))
    assert [(drawn == value).mean() for value in (10, 20, 30)] == pytest.approx([0.7, 0, 0.3], abs=0.01)
    loss = paper.distillation_loss(logit([[[0.8]]]), {"label": 0.0, "taught": 0.6, "beta": 1.0, "confidence": 1.0})
    assert float(loss) == pytest.approx(-log(0.2) - 0.6 * log(0.8) - 0.4 * log(0.2), rel=1e-5)


def test_the_preset_has_the_papers_networks_and_epochs():
    features, votes, truth = make_arrays(rows=500, coverage=1)
    epochs = []
    teacher = SDM(preset="paper").fit(features, votes, progress=lambda done, total, loss: epochs.append(done))
    student = Student(teacher).fit(features, votes)
    trunk, tower = 9 * 128, 129 * 128 + 129
    assert (epochs[-1], teacher.n_parameters_, student.n_parameters_) == (100, trunk + 4 * tower, trunk + tower)
    assert teacher.model_.mix.numpy().tolist() == [0.25] * 4
    assert (student.predict(features) == truth).mean() > 0.75
