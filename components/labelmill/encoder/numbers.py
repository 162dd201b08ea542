"""Numeric columns: a clipped standard score, ramps between quantiles, and a flag for missing values."""

import itertools

import numpy as np
from onnx import TensorProto

from labelmill.encoder.graph import Graph, floats, ints

LARGEST = 1e30
CLIP_DEVIATIONS = 4


def encode_numbers(graph: Graph, columns: dict[str, np.ndarray]) -> list[tuple[str, int]]:
    """Dense blocks and their widths. A missing value reads as the median."""
    ramps_each = 8 if len(columns) <= 40 else 4 if len(columns) <= 160 else 0
    medians, gaps, pieces = [], [], []
    for position, values in enumerate(columns.values()):
        present = np.clip(values[~np.isnan(values)].astype(np.float64), -LARGEST, LARGEST)
        medians.append(float(np.median(present)) if len(present) else 0.0)
        if len(present) < len(values):
            gaps.append(position)
        pieces += [(position, *piece) for piece in _pieces(present, ramps_each)]

    raw = graph.side_by_side([graph.input(name, TensorProto.FLOAT) for name in columns])
    missing = graph.op("IsNaN", raw)
    source, low, high, origin, unit = zip(*pieces, strict=True)
    spread = graph.op("Gather", graph.op("Where", missing, floats(*medians), raw), ints(*source), axis=1)
    clipped = graph.op("Min", graph.op("Max", spread, floats(*low)), floats(*high))
    blocks = [(graph.op("Div", graph.op("Sub", clipped, floats(*origin)), floats(*unit)), len(pieces))]
    if gaps:
        flags = graph.op("Gather", missing, ints(*gaps), axis=1)
        blocks.append((graph.op("Cast", flags, to=TensorProto.FLOAT), len(gaps)))
    return blocks


def _pieces(values: np.ndarray, ramps: int) -> list[tuple[float, float, float, float]]:
    """Each piece clips to (low, high), subtracts an origin and divides by a unit."""
    if not len(values) or values.max() - values.min() < 1 / LARGEST:
        return [(0, 0, 0, 1)]
    # A few wild values, such as a sentinel of 1e9, must not flatten the rest.
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    tamed = np.clip(values, low, high) if high - low >= 1 / LARGEST else values
    mean, deviation = tamed.mean(), max(tamed.std(), 1 / LARGEST)
    pieces = [(mean - CLIP_DEVIATIONS * deviation, mean + CLIP_DEVIATIONS * deviation, mean, deviation)]
    edges = np.unique(np.quantile(tamed, np.linspace(0, 1, ramps + 1)).astype(np.float32))
    return pieces + [(a, b, a, b - a) for a, b in itertools.pairwise(edges) if b - a >= 1 / LARGEST]
