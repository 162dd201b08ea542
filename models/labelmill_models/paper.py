"""SDM as published (Sun et al., ICML 2024): Section 4.2's networks and Appendix B.2's settings."""

from typing import Any

import numpy as np
from keras import ops
from scipy.special import expit

from labelmill_models.cognition import Cognition, Settings
from labelmill_models.inputs import Features
from labelmill_models.loop import Batch, Budget, Hooks, Loop
from labelmill_models.network import Network, Shape, cross_entropy, predict
from labelmill_models.towers import sdm_loss, train_towers

BUDGET = Budget(rounds=100, passes=1, batch=256, rate=1e-3, decay=False)
SETTINGS = Settings()


def labels_of(votes: np.ndarray) -> np.ndarray:
    """The paper has no abstains: whatever is not a positive vote is negative."""
    return (votes == 1).astype(np.float32)


def fit_towers(
    features: Features, labels: np.ndarray, seed: int, hooks: Hooks, alpha: float = 1.0, settings: Settings = SETTINGS
) -> tuple[Network, Cognition]:
    """`alpha` and `settings` are there for Table 2's ablations."""
    rows, sources = labels.shape
    network = Network.around(features, Shape(*features.widths, towers=sources, embedding=32, seed=seed))
    cognition = Cognition(labels, np.ones(rows, bool), np.ones(sources), settings)
    loop = Loop(network, features, sdm_loss, BUDGET, seed, hooks)
    train_towers(loop, cognition, labels, np.ones_like(labels), alpha)
    return network, cognition


def select(values: np.ndarray, weights: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """R of Eq. 14: one of each row's values, drawn with the row's weights as probabilities."""
    ends = weights.cumsum(axis=1)
    drawn = (ends[:, :-1] <= generator.random((len(ends), 1)) * ends[:, -1:]).sum(axis=1)
    return values[np.arange(len(values)), drawn]


def distillation_loss(logits: Any, batch: Batch) -> Any:
    logit = logits[:, 0, 0]
    voted = batch["confidence"] * cross_entropy(logit, batch["label"])
    return ops.mean(voted + batch["beta"] * cross_entropy(logit, batch["taught"]))  # Eq. 14


def fit_student(
    features: Features,
    labels: np.ndarray,
    teacher: Network,
    weights: np.ndarray,
    seed: int,
    hooks: Hooks,
    beta: float = 1.0,
) -> Network:
    """`beta` and `weights` (W) are there for Table 3's ablations."""
    # With one source the teacher has one tower, and a student of the paper's size would be no smaller.
    hidden = 128 if teacher.shape_.towers > 1 else 64
    network = Network.around(features, Shape(*features.widths, hidden=hidden, embedding=32, seed=seed + 1))
    taught = expit(predict(teacher, features)[:, :, 0])
    loop = Loop(network, features, distillation_loss, BUDGET, seed, hooks)
    for epoch in loop.rounds():
        generator = np.random.default_rng([seed, epoch, 14])
        drawn = {"label": select(labels, weights, generator), "taught": select(taught, weights, generator)}
        loop.train(epoch, drawn, beta=beta, confidence=1.0)
    return network
