"""How the text encoder's vectors enter the dense features."""

import numpy as np

from labelmill_serving.columns import Column
from labelmill_serving.columns.graph import Block, Encoding, floats
from labelmill_serving.embedding import TextEncoder, embedding_inputs

LENGTH = 1.0  # of a text's vector among the features. A text's bag has length 1.


def encode_embeddings(encoder: TextEncoder, columns: list[Column], encoding: Encoding) -> None:
    """Each text column's vector is one block with one scale, so that distances between texts are kept.

    The networks standardise each dense column unless it lies within [0, 1], so the block is moved there.
    """
    graph = encoding.graph
    for name in embedding_inputs(columns).values():
        vectors = graph.input(name, np.float32, (encoder.width,))
        moved = graph.op("Add", graph.op("Mul", vectors, floats(LENGTH)), floats(0.5))
        bounded = graph.op("Min", graph.op("Max", moved, floats(0)), floats(1))
        encoding.dense.append(Block(bounded, encoder.width))
