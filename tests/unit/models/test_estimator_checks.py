"""What every estimator does before any training."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from labelmill_models import CVL, SDM, Student, Vote
from labelmill_models.sdm.paper import Paper
from synthetic import make_arrays

X, VOTES, _ = make_arrays(rows=50)
every_estimator = pytest.mark.parametrize("estimator", [SDM(), SDM("paper"), Student(), CVL(), Vote()], ids=repr)


@every_estimator
@pytest.mark.parametrize(
    ("x", "votes", "words"),
    [
        (X[:-1], VOTES, "votes must have the shape"),
        (X * np.nan, VOTES, "NaN"),
        (X[:, 0], VOTES, "X must have the shape"),
        (X, VOTES - 1, "got -2"),
        (X, VOTES / 2, "got -?0.5"),
        (X, np.full_like(VOTES, -1), "no vote"),
        (X, np.where(VOTES == 1, 1, -1), "unvoted='negative'"),
    ],
)
def test_bad_arrays_are_named(estimator, x, votes, words):
    with pytest.raises(ValueError, match=words):
        clone(estimator).fit(x, votes)


@every_estimator
def test_predicting_before_fitting_is_an_error(estimator):
    with pytest.raises(NotFittedError):
        estimator.predict_proba(X)


@pytest.mark.parametrize("method", [SDM, Student, Vote])
@pytest.mark.parametrize("steps", [0, 2.5, "many"])
def test_a_bad_budget_is_named(method, steps):
    with pytest.raises(ValueError, match="steps must be a positive integer"):
        method(steps=steps).fit(X, VOTES)


def test_an_unknown_preset_is_named():
    with pytest.raises(ValueError, match="preset must be 'default' or 'paper', got 'best'"):
        SDM("best").fit(X, VOTES)


@pytest.mark.parametrize("preset", ["paper", Paper(alpha=0)])
def test_arguments_keep_their_positions_and_survive_cloning(preset):
    student = clone(Student(SDM(preset, "negative", 3, 40), 5, 20))
    assert student.teacher.get_params() == {"preset": preset, "unvoted": "negative", "seed": 3, "steps": 40}
    assert (student.seed, student.steps) == (5, 20)
