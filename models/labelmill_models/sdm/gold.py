"""Corrects a model of the votes with true labels that it has not been trained on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from keras import ops

from labelmill_models.classes import one_hot, probabilities, to_outputs
from labelmill_models.dataset import Arrays, Dataset
from labelmill_models.inputs import Features
from labelmill_models.nn import defaults
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.lesson import Block, FixedTargets
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.losses import Tensor, cross_entropy
from labelmill_models.nn.network import Network, predict
from labelmill_models.nn.penalties import Ridge
from labelmill_models.sdm.calibration import OFFSET_PRECISION, deviation_of, fit_offsets, platt
from labelmill_models.sdm.probe import Probe

# Labels in each of two classes.
TO_CORRECT = 5
TO_CALIBRATE = 10

MAX_ROWS = 100_000
STEPS = 400
SLOPE_PRECISION = 3.0
MANY_OFFSETS_PRECISION = 60.0
PRIOR_ERROR = 0.08  # how far, in logits for each feature, a model of the votes is expected to be from the truth
PRIOR_WIDTH = 0.7  # how far the penalty may stray from what that implies, in natural logarithms
TRUNK_FACTOR = 0.3  # true labels need less restraint than votes
TOWER_PENALTY = 4.5  # on the sum over rows
MOST_DAMPING = 0.7  # the share by which the votes' model gives way to plenty of gold
HALF_DAMPING = 600  # rows
ABSENT = -30.0  # added to the logit of a class that the gold lacks


class _Gold(NamedTuple):
    data: Arrays
    targets: np.ndarray  # (rows, outputs)
    shares: np.ndarray  # (classes,)
    mask: np.ndarray  # (outputs,): leaves a class that has no gold out of every loss


class _Correction(NamedTuple):
    network: Network
    fitted: np.ndarray  # (rows, outputs): its logits on the gold rows
    out_of_sample: np.ndarray  # a linear stand-in's, each from a fit without that row


class _Targets(NamedTuple):
    start: Tensor  # (rows, outputs): the logits to be corrected
    labels: Tensor  # (rows, outputs)


def second_commonest(gold: np.ndarray) -> int:
    """How many labels that class has."""
    return int(np.sort(np.bincount(gold[gold >= 0], minlength=2))[-2])


def correct(model: Ensemble, data: Dataset, seed: int) -> Ensemble:
    """Calibrate the model, and add a network that learns its errors. With little gold, that stays near 0."""
    gold = _gold_rows(data)
    logits = predict(model, gold.data.features)
    slope = _slope(logits, gold)
    damping = slope * _kept_share(len(logits))
    damped = damping * logits
    correction = _fit_correction(data.sample.features, gold, damped + _offsets(damped, gold), seed)
    gain, offsets = _rescale(damped, correction, slope * deviation_of(logits), gold)

    mix = gain * np.append(damping * model.mix.numpy(), 1.0)
    return Ensemble.of([*model.networks, correction.network], mix, gain * damping * model.offset.numpy() + offsets)


def _gold_rows(data: Dataset) -> _Gold:
    rows = np.flatnonzero(data.gold >= 0)
    rows = rows[:: 1 + len(rows) // min(MAX_ROWS, data.block_rows(towers=1))]
    counts = np.bincount(data.gold[rows], minlength=data.classes)
    mask = to_outputs(np.where(counts > 0, 0, ABSENT)).astype(np.float32)
    return _Gold(data.read(rows), one_hot(data.gold[rows], data.classes), counts / len(rows), mask)


def _slope(logits: np.ndarray, gold: _Gold) -> float:
    present = gold.mask == 0
    return platt(logits[:, present], gold.targets[:, present], np.ones(len(logits)), SLOPE_PRECISION)[0]


def _kept_share(rows: int) -> float:
    return 1 - MOST_DAMPING * rows / (rows + HALF_DAMPING)


def _offsets(logits: np.ndarray, gold: _Gold) -> np.ndarray:
    """The more classes share the gold, the less it says of each one's share."""
    return fit_offsets(logits, gold.targets, OFFSET_PRECISION + MANY_OFFSETS_PRECISION * (1 - 2 / len(gold.shares)))


def _fit_correction(features: Features, gold: _Gold, start: np.ndarray, seed: int) -> _Correction:
    start = start + gold.mask
    network = defaults.start_network(features, np.full_like(gold.shares, 1 / len(gold.shares)), seed + 2)
    probe = Probe(gold.data.features, network.factor.numpy())
    errors = gold.targets - probabilities(start)
    ridge = _penalty(probe, errors, gold.shares)
    _learn_errors(network, gold, start, ridge, seed)
    one_newton_step = probe.predict(errors, ridge) / max(float(errors.var()), 1e-3)
    return _Correction(network, fitted=predict(network, gold.data.features)[:, 0], out_of_sample=one_newton_step)


def _rescale(
    damped: np.ndarray, correction: _Correction, least_deviation: float, gold: _Gold
) -> tuple[float, np.ndarray]:
    """A gain and offsets. L2 shrinks the logits, and the network has seen this gold, so both are set out of sample."""
    fitted = damped + correction.fitted
    out_of_sample = damped + correction.out_of_sample
    deviation = max(least_deviation, _slope(out_of_sample, gold) * deviation_of(out_of_sample))
    gain = max(1.0, deviation / deviation_of(fitted))
    standardised = (out_of_sample - out_of_sample.mean(axis=0)) / deviation_of(out_of_sample)
    like_new_rows = gain * (damped.mean(axis=0) + standardised * deviation_of(fitted))
    return gain, _offsets(like_new_rows, gold) - gain * correction.fitted.mean(axis=0)


def _penalty(probe: Probe, errors: np.ndarray, shares: np.ndarray) -> Ridge:
    """The likeliest penalty, given the prior and how well each predicts the errors out of sample."""
    curvature = defaults.curvature(shares)
    steps = np.linspace(-5, 5, 21)
    candidates = np.exp(steps) / (PRIOR_ERROR**2 / errors.shape[1] * curvature)
    squared_errors = np.array([((probe.dense(errors, penalty) - errors) ** 2).mean() for penalty in candidates])
    cost = errors.size * np.log(squared_errors + 1e-12) + (steps / PRIOR_WIDTH) ** 2
    dense = float(candidates[cost.argmin()])
    residual = errors - errors.mean(axis=0) - probe.dense(errors, dense)
    return Ridge(dense, min(probe.bag_penalty(residual), 0.5 / curvature))


def _learn_errors(network: Network, gold: _Gold, start: np.ndarray, ridge: Ridge, seed: int) -> None:
    penalties = defaults.penalties(gold.data, ridge, gold.shares)
    tower_penalty = TOWER_PENALTY / len(start)
    penalties = replace(penalties, trunk=penalties.trunk * TRUNK_FACTOR, towers=tower_penalty, head=tower_penalty)
    budget = Budget.of_steps(len(start), STEPS, rate=defaults.RATE, rounds=1)

    def targets(block: Block, features: Features) -> _Targets:
        return _Targets(start=start[block.rows].astype(np.float32), labels=gold.targets[block.rows])

    Loop(network, gold.data, FixedTargets(_loss, targets), budget, seed=seed, penalties=penalties.on(network)).run()


def _loss(logits: Tensor, targets: _Targets) -> Tensor:
    return ops.mean(cross_entropy(targets.start + logits[:, 0], targets.labels))
