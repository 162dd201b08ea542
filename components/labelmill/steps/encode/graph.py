"""The ONNX side of the graph that the kinds of column write their encodings into."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from onnx import helper, numpy_helper

from labelmill.store.encoder import PREFIX
from labelmill_serving.columns import Column
from labelmill_serving.columns.graph import GraphBuilder
from labelmill_serving.columns.text import Text
from labelmill_serving.scorer import batches, open_session

IR_VERSION = 9
OPSETS = {"": 20, "ai.onnx.ml": 3, "com.microsoft": 1}
DOMAINS = {"LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}


class GraphOutput(NamedTuple):
    name: str
    tensor: str
    dtype: type
    shape: list[int | str] | None


class OnnxGraph(GraphBuilder):
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: type, shape: tuple[int, ...] = ()) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *shape]))
        return name

    def op(self, operator: str, *operands: str | np.ndarray, results: int = 1, **attributes: Any) -> str:
        name = f"{PREFIX}{operator}_{len(self._nodes)}"
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        outputs = [f"{name}:{index}" for index in range(results)]
        node = helper.make_node(operator, inputs, outputs, name, domain=DOMAINS.get(operator), **attributes)
        self._nodes.append(node)
        return outputs[0]

    def cast(self, tensor: str, dtype: type) -> str:
        return self.op("Cast", tensor, to=_element_type(dtype))

    def blank(self) -> Self:
        return type(self)()

    def run_on_texts(self, texts: np.ndarray, outputs: list[str]) -> Iterator[list[np.ndarray]]:
        model = self.model([GraphOutput(f"{tensor}/output", tensor, object, None) for tensor in outputs])
        session = open_session(model.SerializeToString())
        (declared,) = self._inputs
        column = Column(name=declared.name, kind=Text.name, input=declared.name)
        for batch in batches({column.input: texts}, [column]):
            yield session.run(None, batch)

    def model(self, outputs: list[GraphOutput]) -> onnx.ModelProto:
        renames = [helper.make_node("Identity", [output.tensor], [output.name]) for output in outputs]
        described = [
            helper.make_tensor_value_info(output.name, _element_type(output.dtype), output.shape) for output in outputs
        ]
        graph = helper.make_graph(self._nodes + renames, "labelmill", self._inputs, described, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets, producer_name="labelmill")

    def _constant(self, value: np.ndarray) -> str:
        name = f"{PREFIX}constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name


def _element_type(dtype: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
