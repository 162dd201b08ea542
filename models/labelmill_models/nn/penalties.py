"""L2 penalties on a network's weights."""

from dataclasses import dataclass
from typing import NamedTuple

import keras

from labelmill_models.nn.network import Network

MIN_BAG_RIDGE = 3.0


class Ridge(NamedTuple):
    """A linear model's penalties, against squared error summed over the rows."""

    dense: float
    bag: float = MIN_BAG_RIDGE  # for bags of unit length


class Penalty(NamedTuple):
    """Adds `strength` times the variable to its gradient."""

    variable: keras.Variable
    strength: float


@dataclass(frozen=True, kw_only=True)
class Penalties:
    """The strength of the penalty on each part of a network, against the mean loss of a row."""

    embedding: float = 0.0
    linear: float = 0.0
    linear_bag: float = 0.0
    trunk: float = 0.0
    towers: float = 0.0
    head: float = 0.0
    tower_biases: float = 0.0  # of the towers' own layers and of their heads

    def on(self, network: Network) -> list[Penalty]:
        """The penalties on those parts that `network` has."""
        shape = network.shape_
        penalties = [
            Penalty(network.trunk.kernel, self.trunk),
            Penalty(network.head, self.head),
            Penalty(network.bias, self.tower_biases),
        ]
        if shape.vocabulary:
            penalties.append(Penalty(network.embedding, self.embedding))
        if shape.linear:
            penalties.append(Penalty(network.linear, self.linear))
            penalties.append(Penalty(network.linear_bag, self.linear_bag))
        if shape.hidden:
            penalties.append(Penalty(network.towers.kernel, self.towers))
            penalties.append(Penalty(network.towers.bias, self.tower_biases))
        return penalties
