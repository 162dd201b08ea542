"""The default recipe: SDM adapted to rules, which abstain, copy each other and are functions of the features."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelmill_models.classes import logits_of, probabilities
from labelmill_models.consensus import WeightedVote
from labelmill_models.dataset import Dataset
from labelmill_models.inputs import Features, Labels, apply_unvoted
from labelmill_models.nn import defaults
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.lesson import Block, FixedTargets
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.network import Network, predict
from labelmill_models.nn.penalties import Penalties
from labelmill_models.sdm.calibration import centring, deviation_of, estimate_shares, platt
from labelmill_models.sdm.cognition import Settings
from labelmill_models.sdm.distillation import StudentTargets, distillation_loss, expected_selection
from labelmill_models.sdm.gold import TO_CALIBRATE, TO_CORRECT, correct, second_commonest
from labelmill_models.sdm.grouping import spread
from labelmill_models.sdm.preset import Preset, Run, Teacher, TeacherFit
from labelmill_models.sdm.pruning import prune_to_one_tower
from labelmill_models.sdm.self_training import SelfTraining
from labelmill_models.sdm.towers import TowerLabels, Towers, gather_averages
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

    def fit_teacher(self, data: Dataset, unvoted: str, run: Run) -> TeacherFit:
        features = data.sample.features
        trust = assess(features, data.sample.labels, unvoted, rows_in_all=len(data))
        vote_weights, tower = _weights_and_towers(data, unvoted, trust)
        count = functools.partial(_count, unvoted=unvoted, weights=vote_weights, tower=tower, balance=trust.balance)
        vote = count(data.sample.labels)
        quality = _tower_quality(vote)

        network = defaults.start_network(
            features, vote.shares, run.seed, towers=len(quality), view_dropout=VIEW_DROPOUT
        )
        small_loss, tower_quality = self._train_towers(network, data, count, vote, trust, run)

        model = _rescale_to_consensus(network, quality, features, vote, trust.balance)
        gold_in_two_classes = second_commonest(data.gold)
        if gold_in_two_classes >= TO_CORRECT:
            model = correct(model, data, run.seed)
        return TeacherFit(
            model=model,
            small_loss=small_loss,
            tower_quality=tower_quality,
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
        self,
        network: Network,
        data: Dataset,
        count: Callable[[Labels], WeightedVote],
        sampled: WeightedVote,
        trust: Trust,
        run: Run,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns M and q. `count` weighs a block's votes, and `sampled` is its result on the data's sample."""
        quality = _tower_quality(sampled)
        coverage = sampled.voted.mean()
        workers = run.hooks.workers
        budget = defaults.budget(data, run.steps, workers=workers.count)

        def labels_of(labels: Labels) -> TowerLabels:
            vote = count(labels)
            # Half of a row's weight goes to the towers that voted on it, and half to all towers by their quality.
            weights = (vote.tower_share + quality) / 2 * vote.confidence[:, None]
            return TowerLabels(vote.labels, weights, known=vote.voted[:, None])

        self_training = SelfTraining(quality=quality, balance=trust.balance, rounds=budget.rounds)
        lesson = Towers(
            labels_of=labels_of,
            quality=quality,
            settings=self.cognition,
            # The labels' weights sum to `coverage` on an average row, and the mutual term's to nearly the towers.
            alpha=self.alpha * coverage / len(quality),
            relabel=self_training if coverage < 1 else None,
        )
        penalties = defaults.penalties(data, trust.ridge, sampled.shares, coverage).on(network)
        towers = len(quality)
        loop = Loop(network, data, lesson, budget, seed=run.seed, towers=towers, hooks=run.hooks, penalties=penalties)
        return gather_averages(loop.run(), len(data), towers, workers)

    def fit_student(self, data: Dataset, teacher: Teacher, run: Run) -> Ensemble:
        towers = teacher.model.networks[0]

        def targets(block: Block, features: Features) -> StudentTargets:
            vote = _count(block.labels, teacher.unvoted, teacher.vote_weights, teacher.tower, teacher.balance)
            weights = teacher.reliability(block.rows)
            return StudentTargets(
                labels=expected_selection(vote.labels, weights),  # Eq. 14
                label_weights=vote.confidence,
                teacher_scores=expected_selection(probabilities(predict(towers, features)), weights),  # Eq. 14
                beta=np.float32(self.beta),
            )

        network = prune_to_one_tower(towers, teacher.tower_quality, STUDENT_HIDDEN, seed=run.seed + 1)
        # The shared layers stay as they are: the training rows alone would not pin down what they do elsewhere.
        own_variables = [network.towers.kernel, network.towers.bias, network.head, network.bias]
        penalty = defaults.TOWER_PENALTY
        Loop(
            network,
            data,
            FixedTargets(distillation_loss, targets),
            defaults.budget(data, run.steps, STUDENT_BUDGET_SHARE, run.hooks.workers.count),
            seed=run.seed,
            towers=towers.shape_.towers,  # the teacher's, whose logits are held while a block is prepared
            hooks=run.hooks,
            penalties=Penalties(towers=penalty, head=penalty, tower_biases=penalty).on(network),
            only=own_variables,
        ).run()
        return _rescale_to_teacher(network, teacher.model, data.sample.features)


def _count(labels: Labels, unvoted: str, weights: np.ndarray, tower: np.ndarray, balance: float) -> WeightedVote:
    return WeightedVote.count(apply_unvoted(labels.votes, unvoted), weights, tower, labels.soft, balance)


def _tower_quality(vote: WeightedVote) -> np.ndarray:
    return vote.confidence @ vote.tower_share / vote.confidence.sum()


def _weights_and_towers(data: Dataset, unvoted: str, trust: Trust) -> tuple[np.ndarray, np.ndarray]:
    """Each source's vote weights and tower. The source that `unvoted="negative"` adds is a family of its own."""
    weights = trust.weights
    family = trust.family
    load = data.vote_counts.sum(axis=0) * trust.quality
    if unvoted == "negative":
        weights = np.column_stack([weights, np.ones(len(weights), weights.dtype)])
        family = np.append(family, family.max() + 1)
        load = np.append(load, (~data.voted).sum() * trust.quality.max())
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


def _rescale_to_teacher(student: Network, teacher: Ensemble, features: Features) -> Ensemble:
    """Match the mean and deviation of the towers' logits, so that calibration and the correction carry over."""
    towers, *correction = teacher.networks
    tower_mix, correction_mix = np.split(teacher.mix.numpy(), [towers.shape_.towers])
    rows = _rescaling_rows(features)
    teacher_logits = np.einsum("rto,t->ro", predict(towers, features[rows]), tower_mix)
    student_logits = predict(student, features[rows])[:, 0]
    slope = deviation_of(teacher_logits) / deviation_of(student_logits)
    offset = teacher.offset.numpy() + teacher_logits.mean(axis=0) - slope * student_logits.mean(axis=0)
    return Ensemble.of([student, *correction], np.append(slope, correction_mix), offset)


def _rescaling_rows(features: Features) -> slice:
    return slice(None, None, 1 + len(features) // RESCALING_ROWS)
