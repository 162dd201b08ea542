"""Fits the encoder: each kind of column adds its part to one graph."""

from collections.abc import Collection, Mapping

import numpy as np
import onnx
import pyarrow as pa

from labelmill.steps.encode.embedded import encode_embeddings
from labelmill.steps.encode.graph import GraphOutput, OnnxGraph
from labelmill.store.encoder import PREFIX, Encoder, Pretrained
from labelmill_serving.columns import CLEANING, KINDS, Column, Kind
from labelmill_serving.columns.graph import Encoding
from labelmill_serving.embedding import TEXT_ENCODER_KEY

VOCABULARY_BUDGET = 100_000  # tokens in all, whatever the number of columns


def fit_encoder(
    table: pa.Table,
    kinds: dict[str, Kind],
    declared: Collection[str] = (),
    widths: Mapping[str, int] | None = None,
    days: np.ndarray | None = None,
    pretrained: Pretrained | None = None,
) -> Encoder:
    """Fit an encoder on a table of training rows.

    Args:
        table: The rows, raw or cleaned.
        kinds: The columns to use, and each one's kind.
        declared: The categories that are taken as they are written.
        widths: How many numbers each vector has. By default, as many as most of its values have.
        days: The day that each row is from. By default, all are from one.
        pretrained: A text encoder, whose vectors are used beside the texts' bags.

    >>> encoder = fit_encoder(pa.table({"plan": ["pro", "pro", "free"]}), {"plan": "categorical"})
    >>> encoder.encode([pa.table({"plan": ["free", "new"]})], rows=2).dense.tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    declared = set(declared)
    columns = []
    values = {}
    for name, kind in kinds.items():
        fed = KINDS[kind].variant(name in declared, (widths or {}).get(name)).feed(table[name], strict=False)
        column = Column(
            name=name,
            kind=kind,
            input=_input_name(name, kinds),
            cleaning=CLEANING,
            declared=name in declared,
            width=fed.shape[1] if fed.ndim > 1 else None,
            nested=_are_printed_json(fed),
        )
        columns.append(column)
        values[column.input] = fed
    sharing = sum(column.type.takes_share_of_bag(values[column.input]) for column in columns)
    graph = OnnxGraph()
    encoding = Encoding(
        graph,
        tokens_per_column=VOCABULARY_BUDGET // max(2, sharing),
        days=np.zeros(len(table)) if days is None else days,
        as_written=frozenset(column.input for column in columns if column.declared),
    )
    for own_kind in KINDS.values():
        if own := {column.input: values[column.input] for column in columns if column.kind == own_kind.name}:
            own_kind.encode(own, encoding)
    if pretrained:
        encode_embeddings(pretrained.encoder, columns, encoding)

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
    model = graph.model(outputs)
    if pretrained:
        onnx.helper.set_model_props(model, {TEXT_ENCODER_KEY: pretrained.encoder.model_dump_json()})
    names = {column.input: column.name for column in columns}
    return Encoder(
        model=model,
        columns=columns,
        widths=(width, encoding.vocabulary if encoding.tokens else 0),
        categories={names[own_input]: known for own_input, known in encoding.categories.items()},
        spellings={names[own_input]: others for own_input, others in encoding.spellings.items() if others},
        pretrained=pretrained,
    )


def _are_printed_json(fed: np.ndarray) -> bool:
    if fed.dtype != object:
        return False
    return any(fed) and all(value[0] + value[-1] in ("[]", "{}") for value in fed if value)


def _input_name(name: str, kinds: dict[str, Kind]) -> str:
    """The column's own name, unless the graph needs it: ONNX has one namespace for all tensors."""
    if name != "score" and not name.startswith(PREFIX):
        return name
    name = f"input_{name}"
    while name in kinds:
        name += "_"
    return name
