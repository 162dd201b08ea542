"""One set of cases, run over every method."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from labelmill_models import CVL, SDM, Student, Vote
from synthetic import make_arrays

METHODS = {"sdm": SDM(), "paper": SDM(preset="paper"), "student": Student(), "cvl": CVL(), "vote": Vote()}
every_method = pytest.mark.parametrize("method", METHODS)


def auc_of(model, seed=1):
    features, _, truth = make_arrays(seed=seed)
    return roc_auc_score(truth, model.predict_proba(features)[:, 1])


@every_method
def test_learns_the_planted_truth_and_survives_saving(method, tmp_path):
    features, votes, _ = make_arrays()
    given = features.copy(), votes.copy()
    model = clone(METHODS[method]).fit(features, votes)
    assert np.array_equal(features, given[0])
    assert np.array_equal(votes, given[1])
    assert auc_of(model) > (0.75 if method == "paper" else 0.9)
    assert np.allclose(model.predict_proba(features).sum(axis=1), 1)

    model.save(tmp_path / "model.keras")
    loaded = type(model).load(tmp_path / "model.keras")
    assert np.array_equal(loaded.predict_proba(features), model.predict_proba(features))
    plain = keras.saving.load_model(tmp_path / "model.keras")
    assert np.array_equal(plain({"dense": features}), model.model_({"dense": features}))
    if method in ("sdm", "student", "cvl"):
        assert np.argsort(loaded.source_quality_).tolist() == [3, 2, 1, 0]
        assert loaded.source_quality_.sum() == pytest.approx(1)


@every_method
def test_a_lone_source_a_silent_source_and_batches_without_positives(method):
    features = make_arrays(rows=1200)[0]
    votes = (features[:, :1] >= np.sort(features[:, 0])[-3]).astype(int)  # three positives for five batches
    if method != "student":
        votes = np.column_stack([votes, np.full(len(votes), -1)])
    model = clone(METHODS[method]).fit(sp.csr_array(features) if method == "vote" else features, votes)
    scores = model.predict_proba(sp.csr_array(features) if method == "vote" else features)[:, 1]
    assert np.isfinite(scores).all()
    assert roc_auc_score(votes[:, 0], scores) > 0.8


@every_method
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x, v: (x[:-1], v), "votes must have the shape"),
        (lambda x, v: (x * np.nan, v), "NaN"),
        (lambda x, v: (x[:, 0], v), "X must have the shape"),
        (lambda x, v: (x, v - 1), "got -2"),
        (lambda x, v: (x, v / 2), "got"),
        (lambda x, v: (x, v * 0 - 1), "no vote"),
        (lambda x, v: (x, np.where(v == 1, 1, -1)), "unvoted='negative'"),
    ],
)
def test_bad_arrays_are_named(method, spoil, words):
    with pytest.raises(ValueError, match=words):
        clone(METHODS[method]).fit(*spoil(*make_arrays(rows=50)[:2]))


@every_method
def test_predicting_before_fitting_is_an_error(method):
    with pytest.raises(NotFittedError):
        METHODS[method].predict_proba(np.zeros((1, 8)))
