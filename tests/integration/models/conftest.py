"""Tracing is most of a small fit's time, so the tests share their fitted models or train without it."""

import contextlib
from typing import NamedTuple

import keras
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from labelmill_models import CVL, SDM, Student, Vote
from synthetic import make_arrays


class Data(NamedTuple):
    features: np.ndarray
    votes: np.ndarray
    truth: np.ndarray


@pytest.fixture(scope="session")
def data():
    """Four sources, from accurate to useless. The arrays are read-only, so a fit that changes them fails."""
    arrays = make_arrays()
    for array in arrays:
        array.setflags(write=False)
    return Data(*arrays)


@pytest.fixture(scope="session")
def auc_of():
    """A model's AUC, in points, on rows that no model is fitted on."""
    features, _, truth = make_arrays(seed=1)
    return lambda model: 100 * roc_auc_score(truth, model.predict_proba(features)[:, 1])


@pytest.fixture(scope="session")
def uncompiled():
    """A context for fits of a few dozen steps, which end sooner than TensorFlow would trace them."""
    if keras.backend.backend() == "jax":  # it would compile each operation apart
        return contextlib.nullcontext
    import tensorflow as tf

    @contextlib.contextmanager
    def context():
        tf.config.run_functions_eagerly(True)
        try:
            yield
        finally:
            tf.config.run_functions_eagerly(False)

    return context


@pytest.fixture(scope="session")
def sdm(data):
    return SDM(steps=120).fit(data.features, data.votes)


@pytest.fixture(scope="session")
def student(data, sdm):
    return Student(sdm, steps=60).fit(data.features, data.votes)


@pytest.fixture(scope="session")
def paper(data):
    return SDM("paper", steps=24).fit(data.features, data.votes)


@pytest.fixture(scope="session")
def cvl(data, uncompiled):
    with uncompiled():
        return CVL(steps=32).fit(data.features, data.votes)


@pytest.fixture(scope="session")
def vote(data, uncompiled):
    with uncompiled():
        return Vote(steps=24).fit(data.features, data.votes)
