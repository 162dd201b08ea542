"""Corrects a model of the votes with true labels that it has not been trained on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from keras import ops
from scipy.optimize import brentq
from scipy.special import expit

from labelmill_models.inputs import Features
from labelmill_models.nn import defaults
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.losses import Tensor, cross_entropy
from labelmill_models.nn.network import predict
from labelmill_models.nn.penalties import Ridge
from labelmill_models.sdm.calibration import platt
from labelmill_models.sdm.probe import Probe

TO_CORRECT, TO_CALIBRATE = 5, 10  # labels in each class
MAX_ROWS = 100_000
PRIOR_ERROR = 0.12  # how far, in logits for each feature, a model of the votes is expected to be from the truth
PRIOR_WIDTH = 0.7  # how far the penalty may stray from what that implies, in natural logarithms
TRUNK_FACTOR, TOWER_PENALTY = 0.3, 4.5  # true labels need less restraint than votes, and few rows more
MOST_DAMPING, HALF_DAMPING = 0.7, 600  # the votes' model gives way to gold by up to this share; half at this many rows


def rarer_class(gold: np.ndarray) -> int:
    return int(min((gold == 0).sum(), (gold == 1).sum()))


def correct(model: Ensemble, features: Features, gold: np.ndarray, seed: int) -> Ensemble:
    """Calibrate the model, and add a network that learns its errors. With little gold, that stays near 0."""
    rows = np.flatnonzero(gold >= 0)
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    known, labels = features[rows], gold[rows].astype(np.float32)
    logits = predict(model, known)[:, 0]
    slope, offset = platt(logits, labels, np.ones(len(labels)), precision=3.0)
    centre, kept = slope * logits.mean() + offset, 1 - MOST_DAMPING * len(rows) / (len(rows) + HALF_DAMPING)
    start = (centre + kept * slope * (logits - logits.mean())).astype(np.float32)
    network, base_rate = defaults.start_network(features, 0.5, seed + 2), float(labels.mean())
    probe, errors = Probe(known, network.factor.numpy()), labels - expit(start)
    ridge = _penalty(probe, errors, base_rate)
    penalties = defaults.penalties(known, ridge, base_rate)
    tower_penalty = TOWER_PENALTY / len(rows)
    penalties = replace(penalties, trunk=penalties.trunk * TRUNK_FACTOR, towers=tower_penalty, head=tower_penalty)
    budget = Budget.of_steps(len(rows), 400, rate=defaults.RATE, rounds=1)
    loop = Loop(network, known, _loss, budget, seed=seed, penalties=penalties.on(network))
    loop.train(1, _Targets(start=start, labels=labels))

    # Penalties leave the scores timid. The network has seen this gold, so the probe, out of sample, says how timid.
    corrected = start + predict(network, known)[:, 0, 0]
    honest = start + probe.predict(errors[:, None], ridge)[:, 0] / max(float(errors.var()), 1e-3)
    spread = max(slope * logits.std(), platt(honest, labels, np.ones(len(labels)), precision=3.0)[0] * honest.std())
    gain = max(1.0, spread / max(corrected.std(), 1e-6))
    shift = brentq(lambda shift: expit(gain * corrected + shift).mean() - base_rate, -1e3, 1e3)
    mix = gain * np.append(kept * slope * model.mix.numpy(), 1.0)
    intercept = centre + kept * slope * (float(model.offset) - logits.mean())
    return Ensemble.of([*model.networks, network], mix, gain * intercept + shift)


def _penalty(probe: Probe, errors: np.ndarray, base_rate: float) -> Ridge:
    """The likeliest penalty, given the prior and how well each predicts the errors out of sample."""
    expected = 1 / (PRIOR_ERROR**2 * base_rate * (1 - base_rate))
    steps = np.linspace(-5, 5, 21)
    misses = [((probe.dense(errors[:, None], expected * np.exp(step))[:, 0] - errors) ** 2).mean() for step in steps]
    cost = len(errors) * np.log(np.add(misses, 1e-12)) + (steps / PRIOR_WIDTH) ** 2
    dense = float(expected * np.exp(steps[cost.argmin()]))
    return Ridge(dense, min(probe.bag_penalty(errors, dense), 0.5 / (base_rate * (1 - base_rate))))


class _Targets(NamedTuple):
    start: Tensor  # (rows,): the logits to be corrected
    labels: Tensor  # (rows,)


def _loss(logits: Tensor, targets: _Targets) -> Tensor:
    return ops.mean(cross_entropy(targets.start + logits[:, 0, 0], targets.labels))
