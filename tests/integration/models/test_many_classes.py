"""Every method on five classes, of which a broad rule favours one."""

import numpy as np
import pytest
import scipy.sparse as sp

from labelmill_models import CVL, SDM, Student, Vote
from labelmill_models.inputs import Features

CLASSES = 5


def make_rows(seed, rows=1500):
    """A rule for each class fires on a keyword of it. Class 0 has a broad one too, which is often wrong."""
    random = np.random.default_rng(seed)
    truth = random.integers(CLASSES, size=rows)
    dense = (2.5 * np.eye(CLASSES)[truth] + random.normal(size=(rows, CLASSES))).astype(np.float32)
    keywords = np.eye(CLASSES, dtype=bool)[truth] & (random.random((rows, 1)) < 0.3)
    common_word = random.random(rows) < np.where(truth == 0, 0.9, 0.4)
    votes = np.column_stack([np.where(keywords, np.arange(CLASSES), -1), np.where(common_word, 0, -1)])
    return Features(dense, sp.csr_array(np.column_stack([keywords, common_word]), dtype=np.float32)), votes, truth


FEATURES, VOTES, TRUTH = make_rows(seed=0)
TEST, TEST_VOTES, ANSWERS = make_rows(seed=1)


def accuracy(model, rows=slice(None)):
    return (model.predict(TEST) == ANSWERS)[rows].mean()


@pytest.fixture(scope="module")
def teacher():
    return SDM(steps=300).fit(FEATURES, VOTES)


def test_the_student_sees_past_the_broad_rule_where_the_plain_vote_does_not(teacher, uncompiled, tmp_path):
    with uncompiled():
        student = Student(teacher, steps=6).fit(FEATURES, VOTES)
        plain = Vote(steps=60).fit(FEATURES, VOTES)
    assert teacher.balance_ > 0.9
    assert accuracy(student) > 0.8 > accuracy(plain)

    student.save(tmp_path / "student.keras")
    assert np.array_equal(Student.load(tmp_path / "student.keras").predict_proba(TEST), student.predict_proba(TEST))


def test_the_dense_features_are_learned_though_keywords_explain_every_vote(teacher):
    assert accuracy(teacher, TEST_VOTES.max(axis=1) < 0) > 0.87


@pytest.mark.parametrize("estimator", [SDM("paper", steps=30), CVL(steps=48), Vote(steps=36)], ids=repr)
def test_a_class_with_no_votes_has_a_column_and_is_not_predicted(estimator, uncompiled):
    votes = np.column_stack([TRUTH, TRUTH])
    with uncompiled():
        model = estimator.fit(FEATURES.dense, votes, classes=CLASSES + 1)
    scores = model.predict_proba(TEST.dense)
    assert scores.shape == (len(TEST), CLASSES + 1)
    assert (scores.argmax(axis=1) == ANSWERS).mean() > 0.7
    assert (scores.argmax(axis=1) == CLASSES).mean() < 0.01


def test_gold_teaches_a_class_that_no_rule_votes_for_and_spares_one_that_it_lacks():
    votes = np.where(VOTES == 4, -1, VOTES)
    gold = np.where((np.arange(len(TRUTH)) < 500) & (TRUTH != 3), TRUTH, -1)
    model = SDM(steps=300).fit(FEATURES, votes, gold)
    assert model.calibrated_
    assert accuracy(model, ANSWERS == 4) > 0.6
    assert accuracy(model, ANSWERS == 3) > 0.5
