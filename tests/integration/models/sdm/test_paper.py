import numpy as np
import pytest

from labelmill_models import SDM, Student

TRUNK = 9 * 128
TOWER = 129 * 128 + 129


def test_the_teacher_has_the_papers_network_and_averages_its_towers(paper):
    assert paper.n_parameters_ == TRUNK + 4 * TOWER
    assert paper.model_.mix.numpy().tolist() == [0.25] * 4


def test_the_student_has_one_of_the_papers_towers_and_learns(paper, data, auc_of, uncompiled):
    with uncompiled():
        student = Student(paper, steps=16).fit(data.features, data.votes)
    assert student.n_parameters_ == TRUNK + TOWER
    assert auc_of(student) > 85


def test_a_silent_source_and_batches_without_positives_leave_the_fit_finite(data, uncompiled):
    votes = np.full((768, 2), -1)
    votes[:, 0] = np.arange(768) < 2  # two positives for three batches
    with uncompiled():
        model = SDM("paper", steps=6).fit(data.features[:768], votes)
    assert np.isfinite(model.predict_proba(data.features)).all()
    assert model.source_quality_[0] > model.source_quality_[1]


def test_a_student_needs_the_teachers_own_rows(paper, data):
    with pytest.raises(ValueError, match="votes must be those that the SDM was fitted on"):
        Student(paper).fit(data.features[:100], data.votes[:100])
