"""The baseline to beat: the student's kind of network, trained on the plain vote."""

from typing import Any

import numpy as np
from keras import ops

from labelmill_models import recipe
from labelmill_models.ballot import Ballot
from labelmill_models.ensemble import Ensemble
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import Features, apply_unvoted
from labelmill_models.loop import Batch, Hooks, Loop
from labelmill_models.network import cross_entropy
from labelmill_models.probe import Ridge

RIDGE = 10.0  # for each dense feature, on the sum over rows


class Vote(Estimator):
    """Learns each row's share of positive votes, with every source counted alike. It ignores gold."""

    def __init__(self, unvoted: str = "ignore", seed: int = 0) -> None:
        self.unvoted = unvoted
        self.seed = seed

    def _fit(self, features: Features, votes: np.ndarray, gold: np.ndarray, hooks: Hooks) -> Ensemble:
        votes = apply_unvoted(votes, self.unvoted)
        ballot = Ballot.count(votes, np.ones((2, votes.shape[1])), np.zeros(votes.shape[1], int))
        network = recipe.start_network(features, ballot.base_rate, self.seed)
        penalties = recipe.penalties(network, features, Ridge(RIDGE * features.widths[0]), ballot.base_rate)
        loop = Loop(network, features, _loss, recipe.budget(features, 0.5), self.seed, hooks, penalties)
        arrays = {"share": ballot.consensus, "voted": (ballot.confidence > 0).astype(np.float32)}
        for number in loop.rounds():
            loop.train(number, arrays)
        return Ensemble([network])


def _loss(logits: Any, batch: Batch) -> Any:
    return ops.mean(batch["voted"] * cross_entropy(logits[:, 0, 0], batch["share"]))
