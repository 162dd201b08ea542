"""Short fits on a CPU go without XLA, and so do most tests. Long fits, and all fits on a GPU, use it."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from labelmill_models import CVL, SDM, Student, Vote
from labelmill_models.inputs import Features
from labelmill_models.nn import tensorflow_backend
from labelmill_models.nn.tensorflow_backend.graph import GraphTrainer
from labelmill_models.nn.tensorflow_backend.trainer import TensorFlowTrainer


@pytest.fixture
def trainers(monkeypatch):
    """The class of each trainer that is made."""
    made = []
    start = TensorFlowTrainer.__init__

    def record(self, *arguments):
        made.append(type(self))
        start(self, *arguments)

    monkeypatch.setattr(TensorFlowTrainer, "__init__", record)
    return made


@pytest.mark.parametrize(
    "estimator", [SDM("paper", steps=16), Student(SDM(steps=16), steps=8), CVL(steps=16), Vote(steps=8)], ids=repr
)
def test_xla_gives_the_same_model(estimator, data, trainers, monkeypatch):
    features = Features(data.features, sp.csr_array(data.features > 1, dtype=np.float32))[:500]
    votes = data.votes[:500]
    without = clone(estimator).fit(features, votes)
    assert set(trainers) == {GraphTrainer}

    trainers.clear()
    monkeypatch.setattr(tensorflow_backend, "XLA_PAYS_FROM", 0)
    compiled = clone(estimator).fit(features, votes)
    assert set(trainers) == {TensorFlowTrainer}
    assert compiled.predict_proba(features) == pytest.approx(without.predict_proba(features), abs=2e-3)


def test_a_long_fit_uses_xla(data, trainers):
    def stop(*_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        Vote(steps=5000).fit(data.features, data.votes, progress=stop)
    assert trainers == [TensorFlowTrainer]
