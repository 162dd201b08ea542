"""The default network, budget and penalties. They follow from the data's shape, and never from the task."""

from dataclasses import replace

import numpy as np

from labelmill_models.classes import logits_of, outputs_for
from labelmill_models.dataset import Dataset
from labelmill_models.inputs import Features
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.network import BAG_GAIN, Network, Shape
from labelmill_models.nn.penalties import Penalties, Ridge

TRUNK = 64
HIDDEN = 32
EMBEDDING = 4
INPUT_DROPOUT = 0.3
DROPOUT = 0.2
HEAD_SCALE = 0.3  # of Glorot's, so that the first predictions are near the bias

RATE = 3e-3
STEPS = 900
BAG_STEPS = 300  # with no dense features
BAG_UPDATES = 3e8  # steps times the bag's weights, of which each class has its own. Past it, the steps fall.
MIN_PASSES = 6

MIN_TRUNK_PENALTY = 1e-4
BAG_TRUNK_PENALTY = 1e-2  # the least with a bag, which the trunk would otherwise learn by heart
TOWER_PENALTY = 1.5e-4
MIN_TOWER_PENALTY = 0.5  # on the sum over rows, or the towers learn a small day's wrong votes by heart
MAX_TOWER_PENALTY = 1e-3  # much more drives their weights to 0, and leaves only the linear path
MIN_BAG_PENALTY = 0.35  # on the sum over rows
MIN_SQUARED_LENGTH = 0.3
EMBEDDING_FACTOR = 30.0  # times the bag's linear penalty


def start_network(
    features: Features, shares: np.ndarray, seed: int, towers: int = 1, view_dropout: float = 0.0
) -> Network:
    """A network that begins close to predicting the classes' `shares` for every row.

    `view_dropout` applies where there are both dense features and a bag.
    """
    shape = Shape(
        dense=features.dense_width,
        vocabulary=features.vocabulary,
        towers=towers,
        trunk=TRUNK,
        hidden=HIDDEN,
        outputs=outputs_for(len(shares)),
        embedding=EMBEDDING,
        linear=True,
        input_dropout=INPUT_DROPOUT,
        dropout=DROPOUT,
        view_dropout=view_dropout if features.has_dense and features.vocabulary else 0.0,
        seed=seed,
    )
    network = Network.standardising(features, shape)
    network.bias.assign(np.tile(logits_of(shares), (towers, 1)).astype(np.float32))
    network.head.assign(network.head.numpy() * HEAD_SCALE)
    return network


def budget(data: Dataset, steps: int | None = None, share: float = 1.0, workers: int = 1) -> Budget:
    """About `steps` steps, or if that is None, this `share` of the default budget."""
    if steps is not None:
        return Budget.of_steps(len(data), steps, rate=RATE, min_passes=1, workers=workers)
    features = data.sample.features
    affordable = BAG_UPDATES / max(features.vocabulary * outputs_for(data.classes), 1)
    default = float(np.clip(affordable, BAG_STEPS, STEPS)) if features.has_dense else BAG_STEPS
    min_passes = round(MIN_PASSES * share)
    return Budget.of_steps(len(data), round(default * share), rate=RATE, min_passes=min_passes, workers=workers)


def curvature(shares: np.ndarray) -> float:
    """Of log loss near these shares, against squared error's: p(1 - p) for two classes."""
    return float(np.mean(shares * (1 - shares)))


def penalties(data: Dataset, ridge: Ridge, shares: np.ndarray, coverage: float = 1.0) -> Penalties:
    """The network's equivalent of a linear model's `ridge`. `coverage` is the share of rows that have a label."""
    rows = len(data)
    features = data.sample.features
    per_row = curvature(shares) / rows
    linear = ridge.dense * per_row * coverage
    trunk = max(linear, BAG_TRUNK_PENALTY if features.vocabulary else MIN_TRUNK_PENALTY)
    for_few_rows = min(MIN_TOWER_PENALTY / rows, MAX_TOWER_PENALTY)
    towers = TOWER_PENALTY if features.vocabulary else max(TOWER_PENALTY, for_few_rows)
    without_bag = Penalties(linear=linear, trunk=trunk, towers=towers, head=towers)
    if not features.vocabulary:
        return without_bag

    squared_length = max(float(features.bag.data @ features.bag.data) / len(features), MIN_SQUARED_LENGTH)
    for_unit_length = max(ridge.bag * per_row, MIN_BAG_PENALTY / rows)
    linear_bag = for_unit_length * BAG_GAIN**2 * squared_length
    return replace(without_bag, linear_bag=linear_bag, embedding=EMBEDDING_FACTOR * linear_bag)
