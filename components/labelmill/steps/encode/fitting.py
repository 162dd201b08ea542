"""Fits the encoder: each kind of column adds its part to one graph."""

import numpy as np
import pyarrow as pa

from labelmill.steps.encode.graph import GraphOutput, OnnxGraph
from labelmill.store.encoder import PREFIX, Encoder
from labelmill_serving.columns import KINDS, Column, Kind, feeds
from labelmill_serving.columns.graph import Encoding

VOCABULARY_BUDGET = 100_000  # tokens in all, whatever the number of columns


def fit_encoder(table: pa.Table, kinds: dict[str, Kind]) -> Encoder:
    """Fit an encoder on a table of training rows. `kinds` names the columns to use, and each one's kind.

    >>> encoder = fit_encoder(pa.table({"plan": ["pro", "pro", "free"]}), {"plan": "categorical"})
    >>> encoder.encode([pa.table({"plan": ["free", "new"]})], rows=2).dense.tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    columns = [Column(name=name, kind=kind, input=_input_name(name, kinds)) for name, kind in kinds.items()]
    values = feeds(table, columns)
    sharing = sum(column.type.takes_share_of_bag(values[column.input]) for column in columns)
    graph = OnnxGraph()
    encoding = Encoding(graph, tokens_per_column=VOCABULARY_BUDGET // max(2, sharing))
    for kind in KINDS.values():
        if own := {column.input: values[column.input] for column in columns if column.kind == kind.name}:
            kind.encode(own, encoding)

    outputs = []
    width = sum(block.width for block in encoding.dense)
    if encoding.dense:
        dense = graph.op("Concat", *(block.tensor for block in encoding.dense), axis=1)
        outputs.append(GraphOutput(f"{PREFIX}dense", dense, np.float32, ["rows", width]))
    if encoding.tokens:
        tokens = graph.cast(graph.op("Concat", *encoding.tokens, axis=1), np.int32)
        weights = graph.op("Concat", *encoding.weights, axis=1)
        outputs.append(GraphOutput(f"{PREFIX}tokens", tokens, np.int32, ["rows", "tokens"]))
        outputs.append(GraphOutput(f"{PREFIX}weights", weights, np.float32, ["rows", "tokens"]))
    known = encoding.categories
    return Encoder(
        model=graph.model(outputs),
        columns=columns,
        widths=(width, encoding.vocabulary if encoding.tokens else 0),
        categories={column.name: known[column.input] for column in columns if column.input in known},
    )


def _input_name(name: str, kinds: dict[str, Kind]) -> str:
    """The column's own name, unless the graph needs it: ONNX has one namespace for all tensors."""
    if name != "score" and not name.startswith(PREFIX):
        return name
    name = f"input_{name}"
    while name in kinds:
        name += "_"
    return name
