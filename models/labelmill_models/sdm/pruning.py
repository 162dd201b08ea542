"""Where the default student starts: the teacher's network, cut down to one narrow tower."""

from dataclasses import replace

import numpy as np

from labelmill_models.nn.network import Network


def prune_to_one_tower(teacher: Network, quality: np.ndarray, hidden: int, seed: int) -> Network:
    """A network with the teacher's shared layers, and the `hidden` strongest units of its best tower."""
    shape = replace(
        teacher.shape_, towers=1, hidden=hidden, input_dropout=0.0, dropout=0.0, view_dropout=0.0, seed=seed
    )
    network = Network(shape)
    network.mean.assign(teacher.mean)
    network.factor.assign(teacher.factor)
    network.linear.assign(teacher.linear)
    network.linear_bag.assign(teacher.linear_bag)
    if shape.vocabulary:
        network.embedding.assign(teacher.embedding)
    network.trunk.set_weights(teacher.trunk.get_weights())

    best = int(quality.argmax())
    kernel = teacher.towers.kernel.numpy()[:, best]  # (trunk, units)
    bias = teacher.towers.bias.numpy()[best]  # (units,)
    head = teacher.head.numpy()[best]  # (units, outputs)
    strength = np.linalg.norm(kernel, axis=0) * np.linalg.norm(head, axis=1)
    units = np.argsort(-strength)[:hidden]
    network.towers.kernel.assign(kernel[:, None, units])
    network.towers.bias.assign(bias[None, units])
    network.head.assign(head[None, units])
    network.bias.assign(quality[None] @ teacher.bias.numpy())
    return network
