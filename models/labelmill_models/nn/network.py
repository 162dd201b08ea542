"""The one network that every method uses: a shared trunk, towers on top, and a linear path beside them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from labelmill_models.inputs import Features
from labelmill_models.nn.backend import has_gpu, normal, predictor
from labelmill_models.nn.dropout import FastDropout
from labelmill_models.nn.initializers import ZEROS, constant, glorot
from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.scaling import scaling

BAG_GAIN = 10.0  # a bag's weights are small, and Adam moves every parameter at the same pace
PREDICT_ROWS = 4096
GPU_PREDICT_ROWS = 32_768  # of dense features alone; a bag's vectors take too much room
FEW_TOWERS = 16


@dataclass(frozen=True, kw_only=True)
class Shape:
    """A network's sizes. Saved files hold these fields by name."""

    dense: int  # dense features
    vocabulary: int  # columns of the bag
    towers: int = 1
    trunk: int = 128
    hidden: int = 128  # each tower's own layer; 0 for none
    outputs: int = 1  # logits of each tower
    embedding: int = 8  # values that the bag is reduced to
    linear: bool = False  # whether a linear path runs beside the trunk
    input_dropout: float = 0.0
    dropout: float = 0.0  # after the trunk
    view_dropout: float = 0.0  # the share of training rows that lack the bag, and likewise the dense features
    seed: int = 0


@keras.saving.register_keras_serializable("labelmill")
class Network(keras.Model):
    """Maps `Features.tensors()` to logits of shape (rows, towers, outputs).

    Saved files find this class by its registered name, and each weight by its attribute and order of creation.
    """

    def __init__(self, shape: Shape, name: str | None = None) -> None:
        super().__init__(name=name)
        self.shape_ = shape
        seeds = iter(np.random.default_rng(shape.seed).integers(2**31 - 1, size=8).tolist())
        self._add_inputs(shape, seeds)
        self._add_trunk(shape, seeds)
        self._add_towers(shape, seeds)
        self.built = True

    def _add_inputs(self, shape: Shape, seeds: Iterator[int]) -> None:
        self.mean = self.add_weight((shape.dense,), ZEROS, trainable=False, name="mean")
        self.factor = self.add_weight((shape.dense,), constant(1), trainable=False, name="factor")
        self.input_dropout = FastDropout(shape.input_dropout, next(seeds))
        self.dropout = FastDropout(shape.dropout, next(seeds))
        if shape.vocabulary:
            start = normal(0.01, next(seeds))
            self.embedding = self.add_weight((shape.vocabulary, shape.embedding), start, name="embedding")
        if shape.linear:
            self.linear = self.add_weight((shape.dense, shape.outputs), ZEROS, name="linear")
            self.linear_bag = self.add_weight((shape.vocabulary, shape.outputs), ZEROS, name="linear_bag")

    def _add_trunk(self, shape: Shape, seeds: Iterator[int]) -> None:
        width = shape.dense + (shape.embedding if shape.vocabulary else 0)
        start = glorot(width, shape.trunk, next(seeds))
        self.trunk = keras.layers.Dense(shape.trunk, "relu", kernel_initializer=start, bias_initializer=ZEROS)
        self.trunk.build((None, width))

    def _add_towers(self, shape: Shape, seeds: Iterator[int]) -> None:
        if shape.hidden:  # every tower in one matrix product
            self.towers = keras.layers.EinsumDense(
                "bi,ith->bth",
                output_shape=(shape.towers, shape.hidden),
                activation="relu",
                bias_axes="th",
                kernel_initializer=glorot(shape.trunk, shape.hidden, next(seeds)),
                bias_initializer=ZEROS,
            )
            self.towers.build((None, shape.trunk))
        width = shape.hidden or shape.trunk
        start = glorot(width, shape.outputs, next(seeds))
        self.head = self.add_weight((shape.towers, width, shape.outputs), start, name="head")
        self.bias = self.add_weight((shape.towers, shape.outputs), ZEROS, name="bias")

    @classmethod
    def standardising(cls, features: Features, shape: Shape) -> "Network":
        """A network that standardises its inputs as `features` need."""
        network = cls(shape)
        mean, factor = scaling(features.dense)
        network.mean.assign(mean)
        network.factor.assign(factor)
        return network

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        shape = self.shape_
        parts = []
        linear = 0.0
        dense_kept, bag_kept = self._views_kept(inputs, training)
        if shape.dense:
            standardised = (inputs["dense"] - self.mean) * self.factor * dense_kept
            dense = self.input_dropout(standardised, training=training)
            parts.append(dense)
            if shape.linear:
                linear += ops.matmul(dense, self.linear)
        if shape.vocabulary:
            tokens = inputs["tokens"]
            weights = ops.expand_dims(inputs["weights"] * bag_kept, -1) * BAG_GAIN
            parts.append(_embed(self.embedding, tokens, weights))
            if shape.linear:
                linear += _embed(self.linear_bag, tokens, weights)
        hidden = _relu_layer(self.trunk, ops.concatenate(parts, axis=1))
        hidden = self.dropout(hidden, training=training)
        if shape.hidden:
            hidden = _relu_layer(self.towers, hidden)
        logits = self._apply_heads(hidden) + self.bias
        if shape.linear:
            logits += ops.expand_dims(linear, 1)
        return logits

    def _views_kept(self, inputs: dict[str, Tensor], training: bool) -> tuple[Tensor, Tensor]:
        """1 where a row keeps its dense features, and 1 where it keeps its bag. No row loses both."""
        rate = self.shape_.view_dropout
        if not training or not rate:
            return 1.0, 1.0
        draws = self.input_dropout.uniform(ops.shape(inputs["dense"])[0], 1)
        return ops.cast(draws >= rate, "float32"), ops.cast(draws < 1 - rate, "float32")

    def _apply_heads(self, hidden: Tensor) -> Tensor:
        """(rows, towers * width) -> (rows, towers, outputs)"""
        towers, width, outputs = self.head.shape
        if towers > FEW_TOWERS:
            return ops.einsum("bth,tho->bto", ops.reshape(hidden, (-1, towers, width)), self.head)
        # One product with a block-diagonal matrix is faster than many small ones.
        blocks = self.head[:, :, None, :] * np.eye(towers, dtype=np.float32)[:, None, :, None]
        flat = ops.matmul(hidden, ops.reshape(blocks, (-1, towers * outputs)))
        return ops.reshape(flat, (-1, towers, outputs))

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "shape": asdict(self.shape_)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Network":
        return cls(Shape(**config["shape"]), config["name"])


def predict(model: keras.Model, features: Features) -> np.ndarray:
    """A model's output for every row, a bounded number of rows at a time."""
    forward = predictor(model)
    size = GPU_PREDICT_ROWS if has_gpu() and not features.vocabulary else PREDICT_ROWS
    length = features.longest_bag()
    outputs = []
    for start in range(0, max(len(features), 1), size):
        outputs.append(ops.convert_to_numpy(forward(features[start : start + size].tensors(length))))
    return np.concatenate(outputs)


def _relu_layer(layer: keras.Layer, values: Tensor) -> Tensor:
    """A ReLU layer with its outputs flat. Unlike `+`, `ops.add` gives TensorFlow's faster operation for a bias."""
    bias = ops.reshape(layer.bias, (-1,))
    kernel = ops.reshape(layer.kernel, (layer.kernel.shape[0], -1))
    return ops.relu(ops.add(ops.matmul(values, kernel), bias))


def _embed(table: keras.Variable, tokens: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum of each bag's rows of `table`."""
    # Adding zero makes the table's gradient dense: Adam and the penalty touch every row in any case.
    vectors = ops.take(ops.convert_to_tensor(table) + 0.0, tokens, axis=0)
    return ops.sum(vectors * weights, axis=1)
