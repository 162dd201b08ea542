import numpy as np
import pytest

from labelmill_models.inputs import check_features
from labelmill_models.nn import defaults
from labelmill_models.sdm.stopping import BestRound
from synthetic import make_arrays


@pytest.mark.parametrize(("later", "restored"), [(0.0, True), (1.4, False)])
def test_gold_stops_at_an_earlier_round_only_if_it_was_clearly_better(later, restored):
    dense, _, truth = make_arrays(rows=300)
    features = check_features(dense)
    network = defaults.start_network(features, 0.3, seed=0)
    best = BestRound(network, np.ones(1), features, truth)
    for weight in (1.5, later):
        network.linear.assign(np.array([[weight], [1], [-1], [0.5], [0], [0], [0], [0]], np.float32))
        best.observe()
    assert best.restore_if_better() == restored
    assert network.linear.numpy()[0, 0] == pytest.approx(1.5 if restored else later)
