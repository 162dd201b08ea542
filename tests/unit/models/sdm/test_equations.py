"""SDM's equations on cases small enough to work out on paper."""

from math import exp, log, sqrt

import numpy as np
import pytest
from keras import ops

from labelmill_models.classes import to_classes
from labelmill_models.sdm.cognition import Averages, Settings, fit_quality, others_prediction, reliability
from labelmill_models.sdm.distillation import StudentTargets, distillation_loss, expected_selection, select
from labelmill_models.sdm.towers import TowerTargets, sdm_loss


def positive(values):
    """Two classes have one output, on the last axis."""
    return np.array(values, np.float32)[..., None]


def logit(probabilities):
    probabilities = positive(probabilities)
    return np.log(probabilities / (1 - probabilities))


def averages_after(epochs, labels, known, settings):
    """The averages after each epoch's logits, as arrays."""
    averages = Averages.initial(labels, np.ones(labels.shape[1]))
    for number, logits in enumerate(epochs, 1):
        tensors = map(ops.convert_to_tensor, (np.float32(number), logits, labels, known))
        averages = averages.after(*tensors, settings)
        yield Averages(*map(np.asarray, averages))


def test_eq_7_keeps_each_class_below_its_own_threshold_and_averages_the_epochs():
    labels = positive([[1], [1], [0], [0]])
    epochs = [
        logit([[0.3], [0.2], [0.01], [0.02]]),  # both positives lose more than any negative
        logit([[0.3], [0.2], [0.02], [0.01]]),
        logit([[0.1], [0.9], [0.02], [0.01]]),  # after t0
    ]
    found = averages_after(epochs, labels, np.ones((4, 1), bool), Settings(epochs=2, percentile=50))
    assert [each.small.ravel().tolist() for each in found] == [[1, 0, 1, 0], [1, 0, 0.5, 0.5], [1, 0, 0.5, 0.5]]


def test_eq_8_and_9_favour_the_tower_that_fits_its_labels():
    # Tower 1 predicts (0.8, 0.6), of length 1, for (1, 0). Tower 2 predicts (0.5, 0.5) for (0, 1).
    labels = positive(np.eye(2))
    logits = logit([[0.8, 0.5], [0.6, 0.5]])
    first = exp(8) / (exp(8) + exp(10 / sqrt(2)))
    assert np.asarray(fit_quality(logits, labels, 0.1)) == pytest.approx([first, 1 - first], rel=1e-4)

    with_equal_cosines = positive(np.zeros((2, 2)))
    _, averages = averages_after([logits, with_equal_cosines], labels, np.ones((2, 1), bool), Settings())
    assert averages.quality[0] == pytest.approx((first + 0.5) / 2, rel=1e-4)
    assert averages.logits == pytest.approx(0.9 * logits)


def test_eq_10_normalises_each_row():
    weights = reliability(np.array([[1, 0.5, 0], [0, 0, 0]]), np.array([0.5, 0.25, 0.25]))
    assert np.asarray(weights) == pytest.approx(np.array([[0.8, 0.2, 0], [1 / 3, 1 / 3, 1 / 3]]), abs=1e-5)


def test_eq_11_leaves_each_tower_out():
    found = np.asarray(others_prediction(np.float32([[0.5, 0.3, 0.2]]), positive([[2.0, -1.0, 4.0]])))
    assert found[0, :, 0] == pytest.approx([1 / (1 + exp(-z)) for z in (0.5 / 0.5, 1.8 / 0.7, 0.7 / 0.8)])


def test_eq_13_adds_the_losses_of_eq_5_and_12():
    targets = TowerTargets(
        labels=positive([[1, 0]]),
        label_weights=np.float32([[1, 1]]),
        others=positive([[0.5, 0.9]]),
        mutual_weights=np.float32([[0.25, 0.75]]),
        alpha=2.0,
    )
    own = -log(0.8) - log(0.6)
    mutual = -0.25 * (0.5 * log(0.8) + 0.5 * log(0.2)) - 0.75 * (0.9 * log(0.4) + 0.1 * log(0.6))
    assert float(sdm_loss(logit([[0.8, 0.4]]), targets)) == pytest.approx(own + 2 * mutual, rel=1e-5)


def test_eq_14_selects_by_reliability():
    values = positive(np.tile([10, 20, 30], (20_000, 1)))
    weights = np.tile([0.7, 0, 0.3], (20_000, 1))
    drawn = select(values, weights, np.random.default_rng(0))
    assert [(drawn == value).mean() for value in (10, 20, 30)] == pytest.approx([0.7, 0, 0.3], abs=0.01)
    assert expected_selection(values, weights)[0, 0] == pytest.approx(16)


def test_eq_14_adds_the_votes_loss_and_the_teachers():
    targets = StudentTargets(labels=0.0, label_weights=1.0, teacher_scores=0.6, beta=2.0)
    from_votes = -log(0.2)
    from_teacher = -0.6 * log(0.8) - 0.4 * log(0.2)
    loss = distillation_loss(logit([[0.8]]), targets)
    assert float(loss) == pytest.approx(from_votes + 2 * from_teacher, rel=1e-5)


def test_eq_7_has_a_threshold_for_each_of_many_classes_and_passes_rows_with_no_label():
    labels = np.eye(3, dtype=np.float32)[[0, 0, 2, 2, 1], None]
    predicted = [[0.9, 0.05, 0.05], [0.8, 0.1, 0.1], [0.5, 0.4, 0.1], [0.4, 0.4, 0.2], [0.9, 0.01, 0.09]]
    known = np.array([[True]] * 4 + [[False]])
    (averages,) = averages_after([np.log(predicted, dtype=np.float32)[:, None]], labels, known, Settings(percentile=50))
    assert averages.small.ravel().tolist() == [1, 0, 0, 1, 1]


def test_eq_11_and_13_with_two_outputs_are_the_papers_with_one():
    random = np.random.default_rng(0)
    logits = random.normal(size=(5, 3, 1)).astype(np.float32)
    labels = positive(random.integers(2, size=(5, 3)))
    weights = random.dirichlet(np.ones(3), 5).astype(np.float32)

    def loss(logits, labels):
        others = others_prediction(weights, logits)
        return float(sdm_loss(logits, TowerTargets(labels, weights, others, 1 - weights, alpha=2.0)))

    against_zero = np.concatenate([np.zeros_like(logits), logits], axis=2)
    assert loss(against_zero, to_classes(labels)) == pytest.approx(loss(logits, labels), rel=1e-5)
