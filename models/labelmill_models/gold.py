"""Corrects a model of the votes with true labels that it has not been trained on."""

from typing import Any

import numpy as np
from keras import ops
from scipy.optimize import brentq
from scipy.special import expit

from labelmill_models import recipe
from labelmill_models.calibration import platt
from labelmill_models.ensemble import Ensemble
from labelmill_models.inputs import Features
from labelmill_models.loop import Batch, Budget, Hooks, Loop
from labelmill_models.network import cross_entropy, predict
from labelmill_models.probe import Probe, Ridge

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
    slope, offset = platt(logits, labels, np.ones(len(labels)), firmness=3.0)
    centre, kept = slope * logits.mean() + offset, 1 - MOST_DAMPING * len(rows) / (len(rows) + HALF_DAMPING)
    start = (centre + kept * slope * (logits - logits.mean())).astype(np.float32)
    network, base_rate = recipe.start_network(features, 0.5, seed + 2), float(labels.mean())
    probe, errors = Probe(known, network.factor.numpy()), labels - expit(start)
    ridge = _penalty(probe, errors, base_rate)
    penalties = recipe.penalties(network, known, ridge, base_rate)
    penalties[id(network.trunk.kernel)] *= TRUNK_FACTOR
    penalties |= dict.fromkeys([id(network.towers.kernel), id(network.head)], TOWER_PENALTY / len(rows))
    budget = Budget.of_steps(len(rows), 400, recipe.RATE, rounds=1)
    Loop(network, known, _loss, budget, seed, Hooks(), penalties).train(1, {"start": start, "labels": labels})

    # Penalties leave the scores timid. The network has seen this gold, so the probe, out of sample, says how timid.
    corrected = start + predict(network, known)[:, 0, 0]
    honest = start + probe.predict(errors[:, None], ridge)[:, 0] / max(float(errors.var()), 1e-3)
    spread = max(slope * logits.std(), platt(honest, labels, np.ones(len(labels)), firmness=3.0)[0] * honest.std())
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


def _loss(logits: Any, batch: Batch) -> Any:
    return ops.mean(cross_entropy(batch["start"] + logits[:, 0, 0], batch["labels"]))
