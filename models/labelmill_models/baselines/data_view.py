"""CVL's view from the data: two networks that co-teach (Li et al., AAAI 2020)."""

from typing import NamedTuple

import keras
from keras import ops

from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.network import Network


class Pair(keras.Model):
    """Two networks trained as one. Its logits have the shape (rows, 2, classes)."""

    def __init__(self, networks: list[Network]) -> None:
        super().__init__()
        self.networks = networks
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        return ops.concatenate([network(inputs, training=training) for network in self.networks], axis=1)


class CoTeachingTargets(NamedTuple):
    labels: Tensor  # (rows,): the label view's classes
    keep: Tensor  # the share of a batch that each network selects
    rho: Tensor  # the limit for outliers, in standard deviations


def co_teaching_loss(logits: Tensor, targets: CoTeachingTargets) -> Tensor:
    """Each network learns from the rows that the other selects, with the classes weighted equally."""
    one_hot = ops.one_hot(targets.labels, logits.shape[2])
    losses = -ops.sum(ops.log_softmax(logits) * one_hot[:, None, :], axis=2)
    selected = select_small_losses(ops.stop_gradient(losses), targets.keep, targets.rho)
    class_counts = ops.matmul(ops.transpose(one_hot), selected)
    class_weights = ops.where(class_counts > 0, 1 / ops.maximum(class_counts, 1), 0.0)
    weights = selected * ops.matmul(one_hot, class_weights)
    weights /= ops.maximum(ops.sum(weights, axis=0), 1e-12)
    peer_weights = ops.flip(weights, axis=1)
    return ops.sum(peer_weights * losses)  # Eq. 6


def select_small_losses(losses: Tensor, keep: Tensor, rho: Tensor) -> Tensor:
    """1 for each network's smallest losses, less those more than `rho` deviations from their mean."""
    kept = ops.cast(ops.ceil(keep * losses.shape[0]), "int32")
    limit = ops.take(ops.sort(losses, axis=0), kept - 1, axis=0)  # with a slice, XLA would compile for each `keep`
    small = ops.cast(losses <= limit, "float32")
    count = ops.sum(small, axis=0)
    mean = ops.sum(small * losses, axis=0) / count
    deviation = ops.sqrt(ops.sum(small * (losses - mean) ** 2, axis=0) / count)
    inlier = ops.abs(losses - mean) < rho * (deviation + 1e-6)
    return small * ops.cast(inlier, "float32")
