import numpy as np
import pytest
from sklearn.base import clone

from labelmill_models import CVL, SDM, dataset


class AfterRoundTwo:
    """A checkpoint in memory."""

    saved = None

    def load(self):
        return self.saved

    def offer(self, state):
        arrays = state()
        if arrays["round"] == 2:
            self.saved = {name: array.copy() for name, array in arrays.items()}


@pytest.mark.parametrize(("estimator", "block_rows"), [(SDM(steps=4), 200), (CVL(steps=4), 70)], ids=repr)
def test_a_resumed_fit_ends_where_an_unbroken_one_does(estimator, block_rows, data, uncompiled, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_ROWS", block_rows)
    features = data.features[:200]
    votes = data.votes[:200]
    checkpoint = AfterRoundTwo()
    rounds = []
    with uncompiled():
        unbroken = clone(estimator).fit(features, votes, checkpoint=checkpoint)
        resumed = clone(estimator).fit(
            features, votes, checkpoint=checkpoint, progress=lambda done, total, loss: rounds.append(done)
        )
    assert rounds == [3, 4]
    assert np.array_equal(resumed.predict_proba(features), unbroken.predict_proba(features))
    assert np.array_equal(resumed.vote_reliability(votes), unbroken.vote_reliability(votes))
