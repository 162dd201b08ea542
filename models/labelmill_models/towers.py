"""Algorithm 1 of Sun et al. (ICML 2024): the towers' training, which both presets share."""

from typing import Any

import numpy as np
from keras import ops

from labelmill_models.cognition import Cognition
from labelmill_models.loop import Batch, Loop
from labelmill_models.network import cross_entropy
from labelmill_models.stopping import BestRound


def sdm_loss(logits: Any, batch: Batch) -> Any:
    own = batch["trust"] * cross_entropy(logits[:, :, 0], batch["labels"])  # Eq. 5
    mutual = batch["need"] * cross_entropy(logits[:, :, 0], batch["others"])  # Eq. 12
    return ops.mean(ops.sum(own + batch["alpha"] * mutual, axis=1))  # Eq. 13


def train_towers(
    loop: Loop, cognition: Cognition, labels: np.ndarray, trust: np.ndarray, alpha: float, best: BestRound | None = None
) -> None:
    """`trust` weighs each label's loss. The mutual term waits an epoch, for logits to average."""
    for epoch in loop.rounds(cognition.memory):
        arrays = {"labels": labels, "trust": trust, **cognition.mutual()}
        logits = loop.train(epoch, arrays, alpha=alpha if epoch > 1 else 0.0)
        cognition.observe(epoch, logits[:, :, 0])
        if best:
            best.observe()
    if best:
        best.settle()
