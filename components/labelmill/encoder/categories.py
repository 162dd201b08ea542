"""Categorical columns: frequent values are one-hot, and the others are tokens in the bag."""

from collections import Counter

import numpy as np
from onnx import TensorProto

from labelmill.encoder.bag import Bag
from labelmill.encoder.graph import Graph, floats, ints

ONE_HOT_BUDGET = 600
MAX_ONE_HOT = 48
MIN_TOKEN_ROWS = 5
TOKEN_WEIGHT = 0.3


def encode_categories(
    graph: Graph, columns: dict[str, np.ndarray], bag: Bag, room: int
) -> tuple[tuple[str, int], dict[str, list[str]]]:
    """A dense block with its width, and each input's known values.

    A missing value is a category of its own if training saw it. An unseen value is all zeros.
    """
    most = int(np.clip(ONE_HOT_BUDGET // len(columns), 4, MAX_ONE_HOT))
    codes, source, wanted, known = [], [], list[int](), {}
    for position, (name, values) in enumerate(columns.items()):
        counts = sorted(Counter(values.tolist()).items(), key=lambda pair: (-pair[1], pair[0]))
        frequent = [value for value, _ in counts[:most]]
        rare = [value for value, count in counts[most : most + room] if count >= MIN_TOKEN_ROWS]
        known[name] = frequent + rare
        graph.input(name, TensorProto.STRING)
        codes.append(graph.lookup(name, {value: code for code, value in enumerate(frequent, 1)}))
        source += [position] * len(frequent)
        wanted += range(1, len(frequent) + 1)
        if rare:
            found = graph.lookup(name, {value: token for token, value in enumerate(rare, bag.size)})
            tokens = graph.op("Unsqueeze", found, ints(1))
            present = graph.op("Cast", graph.op("Greater", tokens, ints(0)), to=TensorProto.FLOAT)
            bag.tokens.append(tokens)
            bag.weights.append(graph.op("Mul", present, floats(TOKEN_WEIGHT)))
            bag.size += len(rare)
    spread = graph.op("Gather", graph.side_by_side(codes), ints(*source), axis=1)
    return (graph.op("Cast", graph.op("Equal", spread, ints(*wanted)), to=TensorProto.FLOAT), len(source)), known
