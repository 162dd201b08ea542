"""Coupled-View deep classifier Learning (Li et al., AAAI 2020), for any number of classes."""

from typing import Any

import numpy as np

from labelmill_models.baselines import label_view
from labelmill_models.baselines.coupling import Coupling
from labelmill_models.baselines.data_view import Pair
from labelmill_models.dataset import Dataset, VotedRows, check_unvoted
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import Features, check_votes
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Hooks
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.network import BAG_GAIN, Network, Shape
from labelmill_models.nn.penalties import Penalties, Penalty

RATE = 3e-3
ROUNDS = 12
MIN_PASSES = 4
DROPOUT = 0.5
MIN_EMBEDDING = 4


class CVL(Estimator):
    """Two co-teaching networks and a Naive Bayes model of the votes, each trained on the other's labels.

    A view keeps the share 1 - beta * error of the other's labels. The error is measured on gold if there is some,
    which is never trained on, and is otherwise half the views' disagreement.

    Args:
        steps: About how many training steps to take: half as many with a bag of tokens, and at least 4 passes.
        hidden: The width of each network's hidden layer.
        penalty: The L2 penalty on the networks' weights.
        beta_data: Beta for the networks.
        beta_labels: Beta for Naive Bayes.
        rho: The limit for outlying losses, in standard deviations, in the first and the last round.
        unvoted: What a row with no votes means: "ignore" or "negative".
        seed: Fixes the first weights, the order of the rows, dropout and ties in the vote.

    Attributes:
        confusions_: (sources, classes, votes). The chance of each vote, given the class.
        source_quality_: (sources,). Each source's weight. The weights sum to 1.

    Example:
        >>> model = CVL().fit(X, votes)  # doctest: +SKIP
        >>> chance_of_voting_2_for_class_1 = model.confusions_[:, 1, 2]  # doctest: +SKIP
    """

    def __init__(
        self,
        steps: int = 500,
        hidden: int = 64,
        penalty: float = 1e-3,
        beta_data: float = 1.2,
        beta_labels: float = 1.1,
        rho: tuple[float, float] = (2.0, 2.0),
        unvoted: str = "ignore",
        seed: int = 0,
    ) -> None:
        self.steps = steps
        self.hidden = hidden
        self.penalty = penalty
        self.beta_data = beta_data
        self.beta_labels = beta_labels
        self.rho = rho
        self.unvoted = unvoted
        self.seed = seed

    def _fit(self, data: Dataset, hooks: Hooks) -> Ensemble:
        check_unvoted(data, self.unvoted)
        if self.unvoted == "ignore":
            data = VotedRows(data)
        pair = self._start_networks(data.sample.features)
        steps = self.steps // 2 if data.widths[1] else self.steps
        workers = hooks.workers
        budget = Budget.of_steps(
            len(data), steps, rate=RATE, rounds=ROUNDS, min_passes=MIN_PASSES, workers=workers.count
        )
        lesson = Coupling(
            beta_data=self.beta_data,
            beta_labels=self.beta_labels,
            rho=self.rho,
            rounds=budget.rounds,
            unvoted=self.unvoted,
            seed=self.seed,
        )
        penalties = self._penalties(pair, len(data))
        shard = Loop(pair, data, lesson, budget, seed=self.seed, towers=2, hooks=hooks, penalties=penalties).run()

        of_blocks = [views.confusions for _, views in shard.carried()]
        (self.confusions_,) = workers.mean([np.mean(of_blocks, axis=0, dtype=float)])
        has_voted = data.vote_counts.sum(axis=0) > 0
        self.source_quality_ = label_view.source_quality(self.confusions_[: data.sources], has_voted)
        return Ensemble(list(pair.networks))

    def vote_reliability(self, votes: Any) -> np.ndarray:
        """For each vote, the label view's probability that it is right. An abstain gets 0.

        Args:
            votes: (rows, sources). Any rows, from the sources that `fit` was given. The result has this shape.

        Example:
            >>> doubtful = (votes >= 0) & (model.vote_reliability(votes) < 0.5)  # doctest: +SKIP
        """
        votes = check_votes(votes, len(votes), len(self.classes_))
        sources = len(self.source_quality_)
        if votes.shape[1] != sources:
            raise ValueError(f"votes must have {sources} sources, got {votes.shape[1]}.")
        posterior = np.exp(label_view.log_posterior(votes, self.confusions_[:sources]))
        of_the_voted_class = np.take_along_axis(posterior, votes.clip(0), axis=1)
        return np.where(votes >= 0, of_the_voted_class, 0)

    def _start_networks(self, features: Features) -> Pair:
        classes = len(self.classes_)
        networks = []
        for seed in (2 * self.seed, 2 * self.seed + 1):
            shape = Shape(
                dense=features.dense_width,
                vocabulary=features.vocabulary,
                trunk=self.hidden,
                hidden=0,
                outputs=classes,
                embedding=max(MIN_EMBEDDING, classes),
                dropout=DROPOUT,
                seed=seed,
            )
            networks.append(Network.standardising(features, shape))
        return Pair(networks)

    def _penalties(self, pair: Pair, rows: int) -> list[Penalty]:
        penalties = Penalties(trunk=self.penalty, head=self.penalty, embedding=BAG_GAIN**2 / rows / 10)  # Eq. 6
        first, second = pair.networks
        return penalties.on(first) + penalties.on(second)
