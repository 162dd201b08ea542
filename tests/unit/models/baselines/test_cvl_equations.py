"""CVL's equations on cases small enough to work out on paper."""

from math import log

import numpy as np
import pytest

from labelmill_models.baselines import label_view
from labelmill_models.baselines.data_view import CoTeachingTargets, co_teaching_loss, select_small_losses


def test_eq_4_counts_each_sources_votes_by_class():
    votes = np.array([[0, 1], [0, -1], [1, -1], [1, 1], [-1, 1]])
    two_sided, one_sided = label_view.confusions(votes, np.array([0, 0, 0, 1, 1]), 2, prior=0)
    assert two_sided == pytest.approx(np.array([[2 / 3, 1 / 3], [0, 1]]))
    assert one_sided == pytest.approx(np.array([[0, 1 / 3], [0, 1]]))


def test_eq_2_multiplies_the_sources_that_voted():
    matrices = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.3, 0.7]]])
    posterior = np.exp(label_view.log_posterior(np.array([[0, 1], [-1, 1]]), matrices))
    assert posterior[:, 0] == pytest.approx([0.36 / (0.36 + 0.14), 0.4 / 1.1])


@pytest.mark.parametrize(("rho", "expected"), [(9.0, [1, 1, 1, 1, 1, 0]), (1.5, [1, 1, 1, 1, 0, 0])])
def test_small_losses_are_kept_and_outliers_among_them_dropped(rho, expected):
    losses = np.float32([[0.1], [0.1], [0.1], [0.1], [1.1], [9.0]])  # the five smallest: mean 0.3, deviation 0.4
    assert np.asarray(select_small_losses(losses, keep=0.8, rho=rho)).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("keep", "first", "second"),
    [
        (0.1, [0, 1, 0, 0], [1, 0, 0, 0]),
        (0.5, [0, 1, 1, 1], [1, 1, 0, 0]),
        (0.6, [0, 1, 1, 1], [1, 1, 1, 0]),
        (1.0, [1, 1, 1, 1], [1, 1, 1, 1]),
    ],
)
def test_each_network_keeps_its_own_share_rounded_up_and_ties_together(keep, first, second):
    losses = np.float32([[0.9, 0.1], [0.2, 0.3], [0.5, 0.6], [0.5, 0.8]])
    assert np.asarray(select_small_losses(losses, keep=keep, rho=9.0)).T.tolist() == [first, second]


def test_eq_6_trains_each_network_on_its_peers_choice_with_classes_balanced():
    labels = np.array([0, 0, 0, 1])
    of_the_label = np.float32([[0.9, 0.2], [0.8, 0.7], [0.1, 0.6], [0.5, 0.4]])  # each network drops its worst row
    of_class_0 = np.where(labels[:, None] == 0, of_the_label, 1 - of_the_label)
    logits = np.log(np.stack([of_class_0, 1 - of_class_0], axis=2))
    loss = co_teaching_loss(logits, CoTeachingTargets(labels=labels, keep=0.75, rho=9.0))
    first = -(log(0.8) + log(0.1)) / 4 - log(0.5) / 2
    second = -(log(0.2) + log(0.7)) / 4 - log(0.4) / 2
    assert float(loss) == pytest.approx(first + second, rel=1e-5)
