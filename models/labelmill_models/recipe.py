"""The default network and its regularisation, which follows from the data and never from the task."""

import math

import numpy as np

from labelmill_models.inputs import Features
from labelmill_models.loop import Budget
from labelmill_models.network import BAG_GAIN, Network, Shape
from labelmill_models.probe import Ridge

TRUNK, HIDDEN, EMBEDDING = 64, 32, 4
INPUT_DROPOUT, DROPOUT = 0.15, 0.2
RATE = 3e-3
STEPS, BAG_STEPS = 900, 300
TRUNK_FACTOR = 3.0
MIN_PENALTY = 1e-4
TOWER_PENALTY = 2e-3
MIN_BAG_PENALTY = 0.35
EMBEDDING_FACTOR = 30.0


def start_network(features: Features, base_rate: float, seed: int, towers: int = 1, dropout: bool = True) -> Network:
    """A network that begins close to predicting `base_rate` for every row."""
    rates = (INPUT_DROPOUT, DROPOUT) if dropout else (0.0, 0.0)
    shape = Shape(*features.widths, towers, TRUNK, HIDDEN, 1, EMBEDDING, True, *rates, seed)
    network = Network.around(features, shape)
    network.bias.assign(np.full((towers, 1), math.log(base_rate / (1 - base_rate)), np.float32))
    network.head.assign(network.head * 0.3)
    return network


def budget(features: Features, share: float = 1.0) -> Budget:
    steps = BAG_STEPS if features.widths[1] and not features.widths[0] else STEPS
    return Budget.of_steps(len(features), round(steps * share), RATE, min_passes=round(6 * share))


def penalties(
    network: Network, features: Features, ridge: Ridge, base_rate: float, voted: float = 1.0
) -> dict[int, float]:
    """L2 penalties by variable. `voted` is the share of the rows that have a label."""
    per_row = base_rate * (1 - base_rate) / len(features)  # log loss has p(1 - p) of squared error's curvature
    dense = ridge.dense * per_row * voted
    found = {
        id(network.linear): dense,
        id(network.trunk.kernel): max(dense * TRUNK_FACTOR, MIN_PENALTY) if features.widths[0] else 1e-2,
        id(network.towers.kernel): TOWER_PENALTY,
        id(network.head): TOWER_PENALTY,
    }
    if features.widths[1]:
        squared_length = max(float(features.bag.data @ features.bag.data) / len(features), 0.3)
        bag = max(ridge.bag * per_row, MIN_BAG_PENALTY / len(features)) * BAG_GAIN**2 * squared_length
        found |= {id(network.linear_bag): bag, id(network.embedding): EMBEDDING_FACTOR * bag}
    return found
