"""Selective distillation (Sun et al., ICML 2024, Section 3.3): one small tower that learns from an SDM."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from labelmill_models import paper, recipe
from labelmill_models.ballot import Ballot
from labelmill_models.ensemble import Ensemble
from labelmill_models.estimator import Estimator
from labelmill_models.inputs import Features, apply_unvoted
from labelmill_models.loop import Hooks, Loop
from labelmill_models.network import Network, predict
from labelmill_models.sdm import SDM, SPREAD_ROWS

BETA = 8.0
HIDDEN = 16
EFFORT = 0.5


class Student(Estimator):
    """A single tower, taught by the votes and the towers that are most reliable on each row.

    `teacher` is an SDM fitted on the same rows. If it is None or not yet fitted, `fit` trains one first.
    """

    def __init__(self, teacher: SDM | None = None, seed: int = 0) -> None:
        self.teacher = teacher
        self.seed = seed

    def _fit(self, features: Features, votes: np.ndarray, gold: np.ndarray, hooks: Hooks) -> Ensemble:
        teacher = SDM(seed=self.seed) if self.teacher is None else self.teacher
        if not hasattr(teacher, "model_"):
            teacher = SDM(**teacher.get_params()).fit(
                features, votes, gold, progress=hooks.progress, strategy=hooks.strategy
            )
        teacher._check(features)
        teacher._training_votes(votes)
        self.source_quality_, self.calibrated_ = teacher.source_quality_, teacher.calibrated_
        towers, *correction = teacher.model_.networks
        weights = teacher.tower_weights()
        if teacher.preset == "paper":
            return Ensemble([paper.fit_student(features, paper.labels_of(votes), towers, weights, self.seed, hooks)])

        # The loss is linear in its targets, so the mean of Eq. 14's random selection gives the same gradient.
        ballot = Ballot.count(apply_unvoted(votes, teacher.unvoted), teacher.vote_weights_, teacher.tower_)
        logits = predict(towers, features)[:, :, 0]
        targets = {
            "label": (weights * ballot.labels).sum(axis=1),
            "taught": (weights * expit(logits)).sum(axis=1),
            "confidence": ballot.confidence,
        }
        network = _offspring(towers, teacher.tower_quality_, self.seed)
        # The shared layers stay as they are: the training rows alone would not pin down what they do elsewhere.
        own = [network.towers.kernel, network.towers.bias, network.head, network.bias]
        budget, penalties = recipe.budget(features, EFFORT), dict.fromkeys(map(id, own), recipe.TOWER_PENALTY)
        loop = Loop(network, features, paper.distillation_loss, budget, self.seed, hooks, penalties, own)
        for number in loop.rounds():
            loop.train(number, targets, beta=BETA)

        # Take the teacher's scale, so that its calibration and its correction from gold carry over.
        mix, rows = teacher.model_.mix.numpy(), slice(None, None, 1 + len(features) // SPREAD_ROWS)
        theirs, ours = logits[rows] @ mix[: logits.shape[1]], predict(network, features[rows])[:, 0, 0]
        slope = theirs.std() / max(ours.std(), 1e-4)
        offset = float(teacher.model_.offset) + theirs.mean() - slope * ours.mean()
        return Ensemble.of([network, *correction], np.append(slope, mix[logits.shape[1] :]), offset)


def _offspring(towers: Network, quality: np.ndarray, seed: int) -> Network:
    """A network that starts from the teacher's shared layers, and the strongest units of its best tower."""
    network = Network(replace(towers.shape_, towers=1, hidden=HIDDEN, input_dropout=0.0, dropout=0.0, seed=seed + 1))
    shared = ["mean", "factor", "linear", "linear_bag", *["embedding"] * bool(towers.shape_.vocabulary)]
    for name in shared:
        getattr(network, name).assign(getattr(towers, name))
    network.trunk.set_weights(towers.trunk.get_weights())
    best = int(quality.argmax())
    (kernel, bias), head = towers.towers.get_weights(), towers.head.numpy()[best]
    units = np.argsort(-np.linalg.norm(kernel[:, best], axis=0) * np.abs(head[:, 0]))[:HIDDEN]
    network.towers.set_weights([kernel[:, [best]][:, :, units], bias[[best]][:, units]])
    network.head.assign(head[None, units])
    network.bias.assign(quality[None] @ towers.bias.numpy())
    return network
