"""A fitted model as one Keras model: a weighted sum of its networks' towers."""

from typing import Any

import keras
import numpy as np
from keras import ops

from labelmill_models.nn.initializers import ZEROS, constant
from labelmill_models.nn.network import Network


@keras.saving.register_keras_serializable("labelmill")
class Ensemble(keras.Model):
    """Maps `Features.tensors()` to logits: one for two classes, or else one for each class."""

    def __init__(self, networks: list[Network], name: str | None = None) -> None:
        super().__init__(name=name)
        self.networks = networks
        towers = sum(network.shape_.towers for network in networks)
        self.mix = self.add_weight((towers,), constant(1 / towers), trainable=False, name="mix")
        outputs = networks[0].shape_.outputs
        # Saved files hold one number, unless the networks have a linear path and several outputs.
        by_class = outputs > 1 and networks[0].shape_.linear
        self.offset = self.add_weight((outputs,) if by_class else (), ZEROS, trainable=False, name="offset")
        self.built = True

    @classmethod
    def of(cls, networks: list[Network], mix: np.ndarray, offset: np.ndarray) -> "Ensemble":
        """`mix` has a weight for each tower of each network, in order, and `offset` one for each output."""
        model = cls(networks)
        model.mix.assign(np.asarray(mix, np.float32))
        model.offset.assign(np.asarray(offset, np.float32).reshape(model.offset.shape))
        return model

    def call(self, inputs: dict[str, Any]) -> Any:
        logits = ops.concatenate([network(inputs) for network in self.networks], axis=1)
        return ops.sum(logits * ops.expand_dims(self.mix, 1), axis=1) + self.offset

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "networks": [network.get_config() for network in self.networks]}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Ensemble":
        networks = [Network.from_config(network) for network in config["networks"]]
        return cls(networks, config["name"])
