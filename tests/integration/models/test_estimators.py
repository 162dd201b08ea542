"""One set of cases, run over every method."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from labelmill_models import SDM, Student, Vote
from synthetic import make_arrays


@pytest.fixture(params=["sdm", "paper", "student", "cvl", "vote"])
def model(request):
    return request.getfixturevalue(request.param)


def test_learns_the_planted_truth(model, data, auc_of):
    assert auc_of(model) > 85
    assert model.predict_proba(data.features).sum(axis=1) == pytest.approx(1)
    assert model.predict_proba(data.features[:0]).shape == (0, 2)


@pytest.mark.parametrize("model", ["sdm", "student", "cvl"], indirect=True)
def test_ranks_the_sources_by_accuracy(model):
    assert np.argsort(-model.source_quality_).tolist() == [0, 1, 2, 3]
    assert model.source_quality_.sum() == pytest.approx(1)


def test_survives_saving(model, data, tmp_path):
    path = tmp_path / "model.keras"
    model.save(path)
    loaded = type(model).load(path)
    assert np.array_equal(loaded.predict_proba(data.features), model.predict_proba(data.features))
    assert loaded.steps == model.steps
    for name, value in vars(model).items():
        if name.endswith("_") and name != "model_":
            assert np.array_equal(getattr(loaded, name), value), name

    inputs = {"dense": data.features}
    assert np.array_equal(keras.saving.load_model(path)(inputs), model.model_(inputs))


@pytest.mark.parametrize(
    ("estimator", "matrix", "silent_sources"),
    [(SDM(steps=12), np.array, 1), (Student(steps=9), np.array, 0), (Vote(steps=12), sp.csr_array, 1)],
    ids=["sdm", "student", "vote"],
)
def test_a_lone_source_a_silent_source_and_batches_without_positives(estimator, matrix, silent_sources, uncompiled):
    dense = make_arrays(rows=768)[0][:, :1]
    lone = dense[:, 0] >= np.sort(dense[:, 0])[-2]  # two positives for three batches
    votes = np.column_stack([lone, np.full((len(lone), silent_sources), -1)])
    with uncompiled():
        model = clone(estimator).fit(matrix(dense), votes)
    scores = model.predict_proba(matrix(dense))[:, 1]
    assert np.isfinite(scores).all()
    assert roc_auc_score(lone, scores) > 0.8


class Stopped(Exception):
    pass


@pytest.mark.parametrize(
    ("estimator", "rounds"),
    [(SDM("paper"), 100), (SDM("paper", steps=7), 7), (SDM(steps=7), 7), (Student(steps=7), 7), (Vote(steps=7), 7)],
    ids=repr,
)
def test_steps_sets_the_length_of_the_fit(estimator, rounds, data, uncompiled):
    def stop(done, total, loss):
        raise Stopped(done, total)

    with uncompiled(), pytest.raises(Stopped) as stopped:
        clone(estimator).fit(data.features[:100], data.votes[:100], progress=stop)  # one batch, so a step a round
    assert stopped.value.args == (1, rounds)
