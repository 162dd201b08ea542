"""Files that release 0.1.0 (commit 33d0c06) wrote. They stand for users' files, so never write them again.

Each estimator was fitted with its defaults on the made-up rows of data.npz, `sdm` and `student` with gold.
scores.npz has its scores on those rows, and those of a student of `sdm-paper`.
sdm-checkpoint.npz is `sdm`'s state after its third round.
"""

from pathlib import Path

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf

from labelmill_models import CVL, SDM, Student, Vote
from labelmill_models.inputs import Features

FOLDER = Path(__file__).with_name("estimators-format-1")
DATA = dict(np.load(FOLDER / "data.npz"))
SCORES = dict(np.load(FOLDER / "scores.npz"))
FEATURES = Features(DATA["dense"], sp.csr_array(DATA["bag"]))


def scores_of(estimator):
    return estimator.predict_proba(FEATURES)[:, 1]


@pytest.mark.parametrize(
    ("name", "method"), [("sdm", SDM), ("sdm-paper", SDM), ("student", Student), ("cvl", CVL), ("vote", Vote)]
)
def test_an_old_file_scores_the_same_through_either_loader(name, method):
    estimator = method.load(FOLDER / f"{name}.keras")
    assert scores_of(estimator) == pytest.approx(SCORES[name], abs=1e-6)

    plain = keras.saving.load_model(FOLDER / f"{name}.keras")
    assert np.array_equal(plain(FEATURES.tensors()), estimator.model_(FEATURES.tensors()))


def test_an_old_sdm_keeps_what_it_learned_of_the_sources():
    teacher = SDM.load(FOLDER / "sdm.keras")
    assert teacher.get_params() == SDM().get_params()
    assert teacher.calibrated_
    assert teacher.source_quality_.sum() == pytest.approx(1)
    assert teacher.family_.tolist() == [0, 1]
    assert teacher.lean_.shape == teacher.vote_weights_.shape == (2, 2)
    assert np.array_equal(teacher.vote_reliability(DATA["votes"]) > 0, DATA["votes"] >= 0)


@pytest.fixture
def uncompiled():
    """A few steps end sooner than XLA would compile them."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.mark.parametrize(("teacher", "student"), [("sdm", "student"), ("sdm-paper", "student-paper")])
def test_an_old_sdm_teaches_a_student(teacher, student, uncompiled):
    taught = Student(SDM.load(FOLDER / f"{teacher}.keras"), steps=12).fit(FEATURES, DATA["votes"])
    assert np.corrcoef(scores_of(taught), SCORES[student])[0, 1] > 0.8


class Offered(Exception):
    pass


class OldCheckpoint:
    """Ends the fit at the first state that it is offered."""

    def load(self):
        return dict(np.load(FOLDER / "sdm-checkpoint.npz"))

    def offer(self, state):
        raise Offered(state())


def test_an_old_checkpoint_resumes(uncompiled):
    with pytest.raises(Offered) as offered:
        SDM(steps=4).fit(FEATURES, DATA["votes"], DATA["gold"], checkpoint=OldCheckpoint())  # a step a round
    old = OldCheckpoint().load()
    new = offered.value.args[0]
    assert new["round"] == 4
    assert new.keys() == {name for name in old if not name.startswith("best_")}  # those were for stopping early
    for name in ("state_0", "state_1", "state_3"):  # weights, which one step hardly moves
        assert new[name] == pytest.approx(old[name], abs=0.01)
