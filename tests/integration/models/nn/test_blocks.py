"""Fits on more rows than one block holds, alone and among several workers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

from labelmill_models import CVL, SDM, Student, Vote, dataset
from labelmill_models.dataset import Arrays
from labelmill_models.inputs import check_features, check_labels
from labelmill_models.nn import hooks, shard
from labelmill_models.nn.workers import Workers


@pytest.fixture(autouse=True)
def four_blocks(monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_ROWS", 512)


class CountedReads(Arrays):
    def __init__(self, features, votes):
        super().__init__(check_features(features), check_labels(votes, None, len(votes)))
        self.reads = np.zeros(len(votes), int)
        self.largest_read = 0

    def read(self, rows):
        self.reads[rows] += 1
        self.largest_read = max(self.largest_read, len(rows))
        return super().read(rows)


def test_blocks_that_are_read_again_each_round_give_the_same_model(data, auc_of, sdm, monkeypatch):
    held, streamed = (CountedReads(data.features, data.votes) for _ in range(2))
    on_held = SDM(steps=120).fit_dataset(held)
    monkeypatch.setattr(shard, "CPU_BYTES", 0)
    monkeypatch.setattr(shard, "GPU_BYTES", 0)
    on_streamed = SDM(steps=120).fit_dataset(streamed)
    assert (held.reads.min(), streamed.reads.min()) == (1, 15)
    assert streamed.largest_read < 600
    assert np.array_equal(on_streamed.predict_proba(data.features), on_held.predict_proba(data.features))
    assert np.array_equal(on_streamed.small_loss_, on_held.small_loss_)
    assert auc_of(on_held) == pytest.approx(auc_of(sdm), abs=1)


@pytest.mark.parametrize("estimator", [Student(steps=8), CVL(steps=8), Vote(steps=8)], ids=repr)
def test_blocks_without_a_vote_do_no_harm(estimator, data, auc_of, uncompiled):
    votes = data.votes.copy()
    votes[dataset.Split(len(votes), 4).rows_of(2)] = -1
    with uncompiled():
        assert auc_of(clone(estimator).fit(data.features, votes)) > 75


def test_the_only_votes_for_a_class_may_lie_outside_the_sample(data, uncompiled):
    votes = np.where(data.votes == 1, -1, data.votes)
    elsewhere = dataset.Split(len(votes), 4).rows_of(3)
    votes[elsewhere] = data.votes[elsewhere]
    with uncompiled():
        model = SDM(steps=8).fit(data.features, votes)
    assert np.isfinite(model.predict_proba(data.features)).all()


class Threads(Workers):
    """Two workers in one process."""

    count = 2

    def __init__(self, place, messages, barrier):
        self.place = place
        self._messages = messages
        self._barrier = barrier

    def sum(self, values):
        self._messages[self.place] = values.astype(np.float32)
        self._barrier.wait()
        total = self._messages[0] + self._messages[1]
        self._barrier.wait()
        return total


def test_two_workers_read_their_own_rows_and_end_with_one_model(data, auc_of, sdm, monkeypatch):
    monkeypatch.setattr(hooks, "find_workers", lambda strategy: strategy)
    monkeypatch.setattr("labelmill_models.nn.tensorflow_backend.count_workers", lambda strategy: 2)
    messages = {}
    barrier = threading.Barrier(2, timeout=120)
    datasets = [CountedReads(data.features, data.votes) for _ in range(2)]

    def fit(place):
        worker = Threads(place, messages, barrier)
        worker.num_replicas_in_sync = 2
        _ = datasets[place].sample  # which every worker reads, so that all choose the same settings
        datasets[place].reads[:] = 0
        return SDM(steps=120).fit_dataset(datasets[place], strategy=worker)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, range(2))
    assert (datasets[0].reads + datasets[1].reads == 1).all()
    assert datasets[0].reads.mean() == pytest.approx(0.5, abs=0.02)
    assert np.array_equal(first.predict_proba(data.features), second.predict_proba(data.features))
    assert np.array_equal(first.small_loss_, second.small_loss_)
    assert first.small_loss_.mean() == pytest.approx(sdm.small_loss_.mean(), abs=0.03)
    assert auc_of(first) == pytest.approx(auc_of(sdm), abs=1)
