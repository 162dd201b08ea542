"""A small builder for ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

PREFIX = "labelmill/"
IR_VERSION = 9
OPSETS = {"": 20, "ai.onnx.ml": 3, "com.microsoft": 1}
DOMAINS = {"LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}


class Graph:
    """Tensors are named by strings. An array given as an operand becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, element: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element, ["rows"]))
        return name

    def op(self, kind: str, *operands: str | np.ndarray, results: int = 1, **attributes: Any) -> str:
        """Add a node, and return its first result."""
        name = f"{PREFIX}{kind}_{len(self._nodes)}"
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        outputs = [f"{name}:{index}" for index in range(results)]
        self._nodes.append(helper.make_node(kind, names, outputs, name, domain=DOMAINS.get(kind), **attributes))
        return outputs[0]

    def side_by_side(self, vectors: list[str]) -> str:
        """A matrix with the vectors as its columns, in three nodes however many there are."""
        stacked = self.op("Reshape", self.op("Concat", *vectors, axis=0), ints(len(vectors), -1))
        return self.op("Transpose", stacked)

    def columns(self, matrix: str, start: int, end: int | None) -> str:
        return self.op("Slice", matrix, ints(start), ints(2**31 if end is None else end), ints(1))

    def lookup(self, strings: str, codes: dict[str, int]) -> str:
        """Each string's code, or 0."""
        codes = codes or {"": 0}
        return self.op(
            "LabelEncoder", strings, keys_strings=list(codes), values_int64s=list(codes.values()), default_int64=0
        )

    def model(self, outputs: dict[str, tuple[str, int, list[int | str]]]) -> onnx.ModelProto:
        """`outputs` gives each output's tensor, element type and shape."""
        renames = [helper.make_node("Identity", [tensor], [name]) for name, (tensor, _, _) in outputs.items()]
        described = [helper.make_tensor_value_info(name, *output[1:]) for name, output in outputs.items()]
        graph = helper.make_graph(self._nodes + renames, "labelmill", self._inputs, described, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets, producer_name="labelmill")

    def _constant(self, value: np.ndarray) -> str:
        name = f"{PREFIX}constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)
