"""Fits the encoder on training rows, and runs it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import onnx
import pyarrow as pa
import scipy.sparse as sp
from onnx import TensorProto

from labelmill.encoder.bag import BUDGET, Bag
from labelmill.encoder.categories import encode_categories
from labelmill.encoder.graph import PREFIX, Graph
from labelmill.encoder.numbers import encode_numbers
from labelmill.encoder.text import encode_text
from labelmill_models.inputs import Features
from labelmill_serving.columns import Column, Kind, feeds
from labelmill_serving.scorer import batches, open_session


@dataclass
class Encoder:
    """The graph's outputs are a network's inputs, each under `PREFIX`."""

    model: onnx.ModelProto
    columns: list[Column]
    widths: tuple[int, int]  # dense values, and tokens in the vocabulary
    categories: dict[str, list[str]] = field(repr=False)  # the values that it knows, by column

    def transform(self, tables: Iterable[pa.Table], rows: int, dtype: type = np.float32) -> Features:
        """Encode `rows` rows, which may arrive in several tables."""
        session = open_session(self.model.SerializeToString())
        names = [output.name.removeprefix(PREFIX) for output in self.model.graph.output]
        dense: np.ndarray = np.empty((rows, self.widths[0]), dtype)
        bags, start = [sp.csr_array((0, self.widths[1]), dtype=np.float32)], 0
        for table in tables:
            for batch in batches(feeds(table, self.columns), self.columns):
                encoded = dict(zip(names, session.run(None, batch), strict=True))
                size = len(encoded[names[0]])
                if "dense" in encoded:
                    dense[start : start + size] = encoded["dense"]
                if "tokens" in encoded:
                    used = encoded["weights"] != 0
                    ends = np.concatenate([[0], used.sum(axis=1).cumsum()]).astype(np.int32)
                    entries = (encoded["weights"][used], encoded["tokens"][used], ends)
                    bags.append(sp.csr_array(entries, shape=(size, self.widths[1])))
                start += size
        return Features(dense, sp.vstack(bags, format="csr") if self.widths[1] else sp.csr_array((rows, 0)))


def fit_encoder(table: pa.Table, kinds: dict[str, Kind]) -> Encoder:
    columns = [Column(name=name, kind=kind, input=_input_name(name, kinds)) for name, kind in kinds.items()]
    values, graph, bag = feeds(table, columns), Graph(), Bag()
    numbers, categories, texts = (
        {column.input: values[column.input] for column in columns if column.kind == kind}
        for kind in ("numeric", "categorical", "text")
    )
    room = BUDGET // max(2, len(texts) + sum(len(set(column)) > 1000 for column in categories.values()))
    blocks, known = encode_numbers(graph, numbers) if numbers else [], dict[str, list[str]]()
    if categories:
        block, known = encode_categories(graph, categories, bag, room)
        blocks.append(block)
    for name, column in texts.items():
        encode_text(graph, name, column, bag, room)

    outputs: dict[str, tuple[str, int, list[int | str]]] = {}
    width = sum(width for _, width in blocks)
    if blocks:
        dense = graph.op("Concat", *(tensor for tensor, _ in blocks), axis=1)
        outputs["dense"] = (dense, TensorProto.FLOAT, ["rows", width])
    if bag.tokens:
        tokens = graph.op("Cast", graph.op("Concat", *bag.tokens, axis=1), to=TensorProto.INT32)
        outputs["tokens"] = (tokens, TensorProto.INT32, ["rows", "tokens"])
        outputs["weights"] = (graph.op("Concat", *bag.weights, axis=1), TensorProto.FLOAT, ["rows", "tokens"])
    return Encoder(
        graph.model({PREFIX + name: output for name, output in outputs.items()}),
        columns,
        (width, bag.size if bag.tokens else 0),
        {column.name: known[column.input] for column in columns if column.input in known},
    )


def _input_name(name: str, kinds: dict[str, Kind]) -> str:
    """The column's own name, unless the graph needs it: ONNX has one namespace for all tensors."""
    if name != "score" and not name.startswith(PREFIX):
        return name
    name = f"input_{name}"
    while name in kinds:
        name += "_"
    return name
