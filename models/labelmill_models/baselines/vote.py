"""The baseline to beat: the student's kind of network, trained on the plain vote."""

from typing import NamedTuple

import numpy as np
from keras import ops

from labelmill_models.consensus import WeightedVote
from labelmill_models.dataset import Dataset, check_unvoted
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import Features, Labels, apply_unvoted, check_steps
from labelmill_models.nn import defaults
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Hooks
from labelmill_models.nn.lesson import Block, FixedTargets
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.losses import Tensor, cross_entropy
from labelmill_models.nn.penalties import Ridge

RIDGE = 10.0  # for each dense feature, on the sum over rows
BUDGET_SHARE = 0.5


class Vote(Estimator):
    """Learns each row's shares of votes, with every source counted alike. It ignores gold.

    Args:
        unvoted: What a row with no votes means: "ignore" or "negative".
        seed: Fixes the first weights, the order of the rows and dropout.
        steps: About how many training steps to take, in whole passes. None chooses by the data's shape.

    Example:
        >>> X = [[-2.0], [-1.0], [1.0], [2.0]]
        >>> votes = [[0, 0], [0, -1], [-1, 1], [1, 1]]
        >>> Vote(steps=30).fit(X, votes).predict([[-3.0], [3.0]]).tolist()
        [0, 1]
    """

    def __init__(self, unvoted: str = "ignore", seed: int = 0, steps: int | None = None) -> None:
        self.unvoted = unvoted
        self.seed = seed
        self.steps = steps

    def _fit(self, data: Dataset, hooks: Hooks) -> Ensemble:
        budget = defaults.budget(data, check_steps(self.steps), BUDGET_SHARE, hooks.workers.count)
        check_unvoted(data, self.unvoted)
        shares = self._count(data.sample.labels).shares
        network = defaults.start_network(data.sample.features, shares, self.seed)
        penalties = defaults.penalties(data, Ridge(dense=RIDGE * data.widths[0]), shares).on(network)
        lesson = FixedTargets(_loss, self._targets)
        Loop(network, data, lesson, budget, seed=self.seed, hooks=hooks, penalties=penalties).run()
        return Ensemble([network])

    def _count(self, labels: Labels) -> WeightedVote:
        return WeightedVote.unweighted(apply_unvoted(labels.votes, self.unvoted), labels.classes, labels.soft)

    def _targets(self, block: Block, features: Features) -> "_Targets":
        vote = self._count(block.labels)
        return _Targets(shares=vote.consensus, voted=(vote.confidence > 0).astype(np.float32))


class _Targets(NamedTuple):
    shares: Tensor  # (rows, outputs)
    voted: Tensor  # (rows,): 1 for a row with a vote, and otherwise 0


def _loss(logits: Tensor, targets: _Targets) -> Tensor:
    return ops.mean(targets.voted * cross_entropy(logits[:, 0], targets.shares))
