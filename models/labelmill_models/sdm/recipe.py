"""The default recipe: SDM adapted to rules, which abstain, copy each other and are functions of the features."""

from dataclasses import dataclass

import numpy as np

from labelmill_models.classes import logits_of, probabilities
from labelmill_models.consensus import WeightedVote
from labelmill_models.inputs import Features, Labels, apply_unvoted
from labelmill_models.nn import defaults
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.network import Network, predict
from labelmill_models.nn.penalties import Penalties
from labelmill_models.sdm.calibration import centring, deviation_of, estimate_shares, platt
from labelmill_models.sdm.cognition import Averages, Cognition, Settings
from labelmill_models.sdm.distillation import StudentTargets, distillation_loss, expected_selection
from labelmill_models.sdm.gold import TO_CALIBRATE, TO_CORRECT, correct, second_commonest
from labelmill_models.sdm.grouping import spread
from labelmill_models.sdm.preset import Preset, Run, Teacher, TeacherFit
from labelmill_models.sdm.pruning import prune_to_one_tower
from labelmill_models.sdm.self_training import SelfTraining
from labelmill_models.sdm.towers import sdm_loss, train_towers
from labelmill_models.sdm.trust import Trust, assess

ALPHA = 1.0
BETA = 8.0
COGNITION = Settings(epochs=10, smoothing=0.7, temperature=None)  # q comes from `assess`, and not from Eq. 9
MAX_TOWERS = 8
VIEW_DROPOUT = 0.5  # each row trains on its dense features or on its bag, or a keyword would explain every vote
STUDENT_HIDDEN = 16
STUDENT_BUDGET_SHARE = 0.5
RESCALING_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class Recipe(Preset):
    """docs/models.md lists where this departs from the paper."""

    name = "default"

    alpha: float = ALPHA
    beta: float = BETA
    cognition: Settings = COGNITION

    def fit_teacher(self, features: Features, labels: Labels, unvoted: str, run: Run) -> TeacherFit:
        all_votes = apply_unvoted(labels.votes, unvoted)
        trust = assess(features, labels, unvoted)
        vote_weights, tower = _weights_and_towers(all_votes, trust)
        vote = WeightedVote.count(all_votes, vote_weights, tower, labels.soft, trust.balance)
        quality = vote.confidence @ vote.tower_share / vote.confidence.sum()

        network = defaults.start_network(
            features, vote.shares, run.seed, towers=len(quality), view_dropout=VIEW_DROPOUT
        )
        averages = self._train_towers(network, features, vote, quality, trust, run)

        model = _rescale_to_consensus(network, quality, features, vote, trust.balance)
        gold_in_two_classes = second_commonest(labels.gold)
        if gold_in_two_classes >= TO_CORRECT:
            model = correct(model, features, labels, run.seed)
        return TeacherFit(
            model=model,
            averages=averages,
            source_quality=trust.quality,
            vote_weights=vote_weights,
            tower=tower,
            family=trust.family,
            agreement=trust.agreement,
            calibrated=gold_in_two_classes >= TO_CALIBRATE,
            ridge=np.array(trust.ridge),
            balance=trust.balance,
        )

    def _train_towers(
        self, network: Network, features: Features, vote: WeightedVote, quality: np.ndarray, trust: Trust, run: Run
    ) -> Averages:
        coverage = vote.voted.mean()
        penalties = defaults.penalties(features, trust.ridge, vote.shares, coverage).on(network)
        budget = defaults.budget(features, run.steps, outputs=network.shape_.outputs)
        loop = Loop(network, features, sdm_loss, budget, seed=run.seed, hooks=run.hooks, penalties=penalties)
        cognition = Cognition(vote.labels, known=vote.voted[:, None], quality=quality, settings=self.cognition)
        # Half of a row's weight goes to the towers that voted on it, and half to all towers by their quality.
        label_weights = (vote.tower_share + quality) / 2 * vote.confidence[:, None]
        # Those weights sum to `coverage` on an average row, and the mutual term's to nearly the number of towers.
        alpha = self.alpha * coverage / len(quality)
        self_training = SelfTraining(
            network=network,
            features=features,
            unvoted=~vote.voted,
            quality=quality,
            balance=trust.balance,
            rounds=budget.rounds,
        )
        train_towers(loop, cognition, label_weights, alpha, self_training)
        return cognition.averages

    def fit_student(self, features: Features, labels: Labels, teacher: Teacher, run: Run) -> Ensemble:
        towers = teacher.model.networks[0]
        tower_logits = predict(towers, features)
        all_votes = apply_unvoted(labels.votes, teacher.unvoted)
        vote = WeightedVote.count(all_votes, teacher.vote_weights, teacher.tower, labels.soft, teacher.balance)
        targets = StudentTargets(
            labels=expected_selection(vote.labels, teacher.reliability),  # Eq. 14
            label_weights=vote.confidence,
            teacher_scores=expected_selection(probabilities(tower_logits), teacher.reliability),  # Eq. 14
            beta=self.beta,
        )
        network = prune_to_one_tower(towers, teacher.tower_quality, STUDENT_HIDDEN, seed=run.seed + 1)
        # The shared layers stay as they are: the training rows alone would not pin down what they do elsewhere.
        own_variables = [network.towers.kernel, network.towers.bias, network.head, network.bias]
        penalty = defaults.TOWER_PENALTY
        loop = Loop(
            network,
            features,
            distillation_loss,
            defaults.budget(features, run.steps, STUDENT_BUDGET_SHARE, network.shape_.outputs),
            seed=run.seed,
            hooks=run.hooks,
            penalties=Penalties(towers=penalty, head=penalty, tower_biases=penalty).on(network),
            only=own_variables,
        )
        for number in loop.rounds():
            loop.train(number, targets)
        return _rescale_to_teacher(network, teacher.model, tower_logits, features)


def _weights_and_towers(all_votes: np.ndarray, trust: Trust) -> tuple[np.ndarray, np.ndarray]:
    """Each source's vote weights and tower. The source that `unvoted="negative"` adds is a family of its own."""
    weights = trust.weights
    quality = trust.quality
    family = trust.family
    if all_votes.shape[1] > len(quality):
        weights = np.column_stack([weights, np.ones(len(weights), weights.dtype)])
        quality = np.append(quality, quality.max())
        family = np.append(family, family.max() + 1)
    load = (all_votes >= 0).sum(axis=0) * quality
    return weights, spread(family, load, MAX_TOWERS)


def _rescale_to_consensus(
    network: Network, quality: np.ndarray, features: Features, vote: WeightedVote, balance: float
) -> Ensemble:
    """The towers, weighted by their quality. L2 shrinks the logits, so they are rescaled to fit the consensus."""
    rows = _rescaling_rows(features)
    logits = np.einsum("rto,t->ro", predict(network, features[rows]), quality)
    slope, offset = platt(logits, vote.consensus[rows], vote.confidence[rows])
    # The estimate needs labelled rows that are typical of their class, which those that a rule picks are not.
    shares = estimate_shares(slope * logits + offset, vote.consensus[rows], vote.confidence[rows])
    offset += logits_of(shares) - logits_of(vote.shares)
    offset += balance * (centring(slope * logits) - offset)
    return Ensemble.of([network], slope * quality, offset)


def _rescale_to_teacher(student: Network, teacher: Ensemble, tower_logits: np.ndarray, features: Features) -> Ensemble:
    """Match the mean and deviation of the towers' logits, so that calibration and the correction carry over."""
    towers, *correction = teacher.networks
    tower_mix, correction_mix = np.split(teacher.mix.numpy(), [towers.shape_.towers])
    rows = _rescaling_rows(features)
    teacher_logits = np.einsum("rto,t->ro", tower_logits[rows], tower_mix)
    student_logits = predict(student, features[rows])[:, 0]
    slope = deviation_of(teacher_logits) / deviation_of(student_logits)
    offset = teacher.offset.numpy() + teacher_logits.mean(axis=0) - slope * student_logits.mean(axis=0)
    return Ensemble.of([student, *correction], np.append(slope, correction_mix), offset)


def _rescaling_rows(features: Features) -> slice:
    return slice(None, None, 1 + len(features) // RESCALING_ROWS)
