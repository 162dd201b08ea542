"""Corrects a model of the votes with true labels that it has not been trained on."""

from typing import Any

import numpy as np
from keras import ops
from scipy.special import expit

from labelmill_models import recipe
from labelmill_models.calibration import platt
from labelmill_models.ensemble import Ensemble
from labelmill_models.inputs import Features
from labelmill_models.loop import Batch, Budget, Loop
from labelmill_models.network import cross_entropy, predict
from labelmill_models.probe import Probe, Ridge
from labelmill_models.trust import PENALTIES

MIN_EACH_CLASS = 10
MAX_ROWS = 100_000
CERTAINTY = 1.0


def usable(gold: np.ndarray) -> bool:
    return bool(min((gold == 0).sum(), (gold == 1).sum()) >= MIN_EACH_CLASS)


def correct(model: Ensemble, features: Features, gold: np.ndarray, seed: int) -> Ensemble:
    """Calibrate the model. If its errors on the gold can be predicted, add a network that learns them."""
    rows = np.flatnonzero(gold >= 0)
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    features, labels = features[rows], gold[rows].astype(np.float32)
    logits = predict(model, features)[:, 0]
    slope, offset = platt(logits, labels, np.ones(len(labels)))
    start = (slope * logits + offset).astype(np.float32)
    networks, mix = list(model.networks), slope * model.mix.numpy()
    ridge = _penalty_for(Probe(features), labels - expit(start))
    if ridge is not None:
        network = recipe.start_network(features, 0.5, seed + 2)
        penalties = recipe.penalties(network, features, ridge, float(labels.mean()))
        budget = Budget.of_steps(len(rows), 400, recipe.RATE, rounds=1)
        Loop(network, features, _loss, budget, seed, penalties).train(1, {"start": start, "labels": labels})
        networks, mix = [*networks, network], np.append(mix, 1.0)
    return Ensemble.of(networks, mix, slope * float(model.offset) + offset)


def _penalty_for(probe: Probe, errors: np.ndarray) -> Ridge | None:
    """The penalty that best predicts the errors out of sample, or None if the gain could be chance."""
    candidates = PENALTIES * max(probe.variance, 1)
    misses = [((probe.dense(errors[:, None], penalty)[:, 0] - errors) ** 2).mean() for penalty in candidates]
    dense = float(candidates[np.argmin(misses)])
    best = Ridge(dense, probe.bag_penalty(errors, dense))
    gains = errors**2 - (errors - probe.predict(errors[:, None], best)[:, 0]) ** 2
    return best if gains.mean() > CERTAINTY * gains.std() / len(gains) ** 0.5 else None


def _loss(logits: Any, batch: Batch) -> Any:
    return ops.mean(cross_entropy(batch["start"] + logits[:, 0, 0], batch["labels"]))
