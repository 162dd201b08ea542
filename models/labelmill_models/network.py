"""The one network that every method uses: a shared trunk, towers on top, and a linear path beside them."""

from dataclasses import asdict, dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from labelmill_models.inputs import Features
from labelmill_models.probe import scaling

BAG_GAIN = 10.0  # a bag's weights are small, and Adam moves every parameter at the same pace
PREDICT_ROWS = 4096
FEW_TOWERS = 16


@dataclass(frozen=True)
class Shape:
    dense: int
    vocabulary: int
    towers: int = 1
    trunk: int = 128
    hidden: int = 128  # each tower's own layer; 0 for none
    outputs: int = 1
    embedding: int = 8
    linear: bool = False
    input_dropout: float = 0.0
    dropout: float = 0.0
    seed: int = 0


class FastDropout(keras.layers.Layer):
    """Dropout that hashes a counter. Under XLA on a CPU, Keras's random generator outweighs the network."""

    def __init__(self, rate: float, seed: int) -> None:
        super().__init__()
        self.rate = rate
        start = keras.initializers.Constant(seed)
        self.counter = self.add_weight((), start, "int32", trainable=False, name="counter")
        self.built = True

    def call(self, values: Any, training: bool = False) -> Any:
        if not training or not self.rate:
            return values
        rows, width = ops.shape(values)
        bits = ops.reshape(ops.arange(rows * width, dtype="int32"), (rows, width)) + self.counter
        self.counter.assign(self.counter + rows * width)
        for multiplier in (-1640531535, -2048144789, -1028477387):  # odd constants; the products wrap
            bits *= multiplier
            bits = ops.bitwise_xor(bits, ops.bitwise_and(ops.right_shift(bits, 16), 0xFFFF))
        kept = ops.bitwise_and(bits, 0xFFFF) >= int(self.rate * 0x10000)
        return values * ops.cast(kept, values.dtype) / (1 - self.rate)


@keras.saving.register_keras_serializable("labelmill")
class Network(keras.Model):
    """Maps `Features.tensors()` to logits of shape (rows, towers, outputs)."""

    def __init__(self, shape: Shape, name: str | None = None) -> None:
        super().__init__(name=name)
        self.shape_ = shape
        seeds = iter(np.random.default_rng(shape.seed).integers(2**31 - 1, size=8).tolist())
        glorot = keras.initializers.GlorotUniform
        self.mean = self.add_weight((shape.dense,), "zeros", trainable=False, name="mean")
        self.factor = self.add_weight((shape.dense,), "ones", trainable=False, name="factor")
        self.input_dropout = FastDropout(shape.input_dropout, next(seeds))
        self.dropout = FastDropout(shape.dropout, next(seeds))
        if shape.vocabulary:
            spread = keras.initializers.RandomNormal(stddev=0.01, seed=next(seeds))
            self.embedding = self.add_weight((shape.vocabulary, shape.embedding), spread, name="embedding")
        if shape.linear:
            self.linear = self.add_weight((shape.dense, 1), "zeros", name="linear")
            self.linear_bag = self.add_weight((shape.vocabulary, 1), "zeros", name="linear_bag")
        self.trunk = keras.layers.Dense(shape.trunk, "relu", kernel_initializer=glorot(next(seeds)))
        self.trunk.build((None, shape.dense + shape.embedding * bool(shape.vocabulary)))
        width = shape.hidden or shape.trunk
        if shape.hidden:  # every tower in one matrix product, each started as a layer of its own would be
            limit = (6 / (shape.trunk + shape.hidden)) ** 0.5
            uniform = keras.initializers.RandomUniform(-limit, limit, next(seeds))
            self.towers = keras.layers.EinsumDense(
                "bi,ith->bth", (shape.towers, shape.hidden), "relu", "th", kernel_initializer=uniform
            )
            self.towers.build((None, shape.trunk))
        limit = (6 / (width + shape.outputs)) ** 0.5
        uniform = keras.initializers.RandomUniform(-limit, limit, next(seeds))
        self.head = self.add_weight((shape.towers, width, shape.outputs), uniform, name="head")
        self.bias = self.add_weight((shape.towers, shape.outputs), "zeros", name="bias")
        self.built = True

    @classmethod
    def around(cls, features: Features, shape: Shape) -> "Network":
        """A network that standardises its inputs as `features` need."""
        network = cls(shape)
        mean, factor = scaling(features.dense)
        network.mean.assign(mean)
        network.factor.assign(factor)
        return network

    def call(self, inputs: dict[str, Any], training: bool = False) -> Any:
        shape, parts, linear = self.shape_, [], 0.0
        if shape.dense:
            dense = self.input_dropout((inputs["dense"] - self.mean) * self.factor, training=training)
            parts.append(dense)
            if shape.linear:
                linear += ops.matmul(dense, self.linear)
        if shape.vocabulary:
            tokens, weights = inputs["tokens"], ops.expand_dims(inputs["weights"], -1) * BAG_GAIN
            parts.append(ops.sum(_rows(self.embedding, tokens) * weights, axis=1))
            if shape.linear:
                linear += ops.sum(_rows(self.linear_bag, tokens) * weights, axis=1)
        hidden = self.dropout(_apply(self.trunk, ops.concatenate(parts, axis=1), training), training=training)
        if shape.hidden:
            hidden = _apply(self.towers, hidden, training)
        if shape.towers <= FEW_TOWERS:  # one product with a block-diagonal matrix beats many small ones
            blocks = self.head[:, :, None, :] * np.eye(shape.towers, dtype=np.float32)[:, None, :, None]
            flat = ops.matmul(hidden, ops.reshape(blocks, (-1, shape.towers * shape.outputs)))
            logits = ops.reshape(flat, (-1, shape.towers, shape.outputs))
        else:
            logits = ops.einsum("bth,tho->bto", ops.reshape(hidden, (-1, *self.head.shape[:2])), self.head)
        return logits + self.bias + (ops.expand_dims(linear, 1) if shape.linear else 0.0)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "shape": asdict(self.shape_)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Network":
        return cls(Shape(**config["shape"]), config["name"])


def predict(model: keras.Model, features: Features) -> np.ndarray:
    """A model's output for every row, a bounded number of rows at a time."""
    starts = range(0, max(len(features), 1), PREDICT_ROWS)
    return np.concatenate([ops.convert_to_numpy(model(features[i : i + PREDICT_ROWS].tensors())) for i in starts])


def _apply(layer: keras.Layer, values: Any, training: bool) -> Any:
    """A ReLU layer with its outputs flat. XLA finds a bias's gradient faster as a product than as a sum."""
    bias = ops.reshape(layer.bias, (1, -1))
    if training:
        bias = ops.matmul(ops.ones_like(values[:, :1]), bias)
    return ops.relu(ops.matmul(values, ops.reshape(layer.kernel, (layer.kernel.shape[0], -1))) + bias)


def _rows(table: Any, tokens: Any) -> Any:
    # Adding zero makes the table's gradient dense: Adam and the penalty touch every row in any case.
    return ops.take(ops.convert_to_tensor(table) + 0.0, tokens, axis=0)


def cross_entropy(logits: Any, targets: Any) -> Any:
    """Binary cross-entropy of each logit against a target between 0 and 1."""
    return ops.relu(logits) - logits * targets + ops.log1p(ops.exp(-ops.abs(logits)))
