"""Coupled-View deep classifier Learning (Li et al., AAAI 2020), for any number of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelmill_models.baselines import label_view
from labelmill_models.baselines.data_view import CoTeachingTargets, Pair, co_teaching_loss
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import Features, Labels, apply_unvoted, check_votes
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Hooks
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.network import BAG_GAIN, Network, Shape
from labelmill_models.nn.penalties import Penalties, Penalty
from labelmill_models.nn.scaling import SCALING_ROWS

RATE = 3e-3
ROUNDS = 12
MIN_PASSES = 4
DROPOUT = 0.5
MIN_EMBEDDING = 4
PRETRAINING = 0.25  # the share of the rounds before the label view first learns from the networks
RAMP = 0.75  # the share of the rounds over which co-teaching comes to drop its full share of labels
MIN_GOLD = 20
MIN_SHARE = 0.1


@dataclass(kw_only=True)
class Views:
    """What the two views carry from one round to the next."""

    predicted: np.ndarray  # (rows,): the data view's labels, y^d
    aggregated: np.ndarray  # (rows,): the label view's labels, y^l
    confusions: np.ndarray  # (sources, classes, votes): pi
    keep: float  # the share of the label view's labels that the networks train on

    def share_to_keep(self, labels: np.ndarray, beta: float, gold: np.ndarray) -> float:
        """The share of one view's `labels` that the other should learn from."""
        known = gold >= 0
        if known.sum() >= MIN_GOLD:
            error = (labels != gold)[known].mean()
        else:
            error = (self.predicted != self.aggregated).mean() / 2
        return max(1 - beta * float(error), MIN_SHARE)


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

    def _fit(self, features: Features, labels: Labels, hooks: Hooks) -> Ensemble:
        sources = labels.votes.shape[1]
        votes = apply_unvoted(labels.votes, self.unvoted)
        rows = np.flatnonzero(votes.max(axis=1) >= 0)
        votes = votes[rows]
        gold = labels.gold[rows]

        views = self._start_views(votes)
        pair = self._start_networks(features, rows)
        steps = self.steps // 2 if features.vocabulary else self.steps
        budget = Budget.of_steps(len(rows), steps, rate=RATE, rounds=ROUNDS, min_passes=MIN_PASSES)
        penalties = self._penalties(pair, len(rows))
        loop = Loop(
            pair, features, co_teaching_loss, budget, seed=self.seed, hooks=hooks, penalties=penalties, rows=rows
        )
        for number in loop.rounds(views):
            self._train_data_view(views, loop, number, budget.rounds)
            if PRETRAINING * budget.rounds <= number < budget.rounds:
                self._train_label_view(views, votes, gold)
            dropped = 1 - views.share_to_keep(views.aggregated, self.beta_data, gold)
            ramp = min(1, number / (RAMP * budget.rounds))
            views.keep = 1 - dropped * ramp

        self.confusions_ = views.confusions
        has_voted = votes[:, :sources].max(axis=0) >= 0
        self.source_quality_ = label_view.source_quality(self.confusions_[:sources], has_voted)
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

    def _start_views(self, votes: np.ndarray) -> Views:
        classes = len(self.classes_)
        majority = label_view.majority(votes, classes, np.random.default_rng(self.seed))
        confusions = label_view.confusions(votes, majority, classes)
        return Views(predicted=majority, aggregated=majority, confusions=confusions, keep=1.0)

    def _start_networks(self, features: Features, rows: np.ndarray) -> Pair:
        classes = len(self.classes_)
        stride = max(1, len(rows) // SCALING_ROWS)
        sample = features[rows[::stride]]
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
            networks.append(Network.standardising(sample, shape))
        return Pair(networks)

    def _penalties(self, pair: Pair, rows: int) -> list[Penalty]:
        penalties = Penalties(trunk=self.penalty, head=self.penalty, embedding=BAG_GAIN**2 / rows / 10)  # Eq. 6
        first, second = pair.networks
        return penalties.on(first) + penalties.on(second)

    def _train_data_view(self, views: Views, loop: Loop, number: int, rounds: int) -> None:
        # An untrained network's losses do not show which labels are outliers.
        rho = np.inf if number == 1 else float(np.interp(number, [1, max(rounds, 2)], self.rho))
        targets = CoTeachingTargets(labels=views.aggregated.astype(np.int32), keep=views.keep, rho=rho)
        logits = loop.train(number, targets)
        first, second = logits.argmax(axis=2).T
        views.predicted = np.where(first == second, first, views.predicted)  # Eq. 7

    def _train_label_view(self, views: Views, votes: np.ndarray, gold: np.ndarray) -> None:
        share = views.share_to_keep(views.predicted, self.beta_labels, gold)
        views.confusions = label_view.refit(votes, views.confusions, views.predicted, share)  # Eq. 3 and 4
        views.aggregated = label_view.log_posterior(votes, views.confusions).argmax(axis=1)  # Eq. 5
