"""Numeric columns: a clipped standard score, ramps between quantiles, and a flag for missing values."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from labelmill_serving.columns.graph import Block, Encoding, floats, ints
from labelmill_serving.columns.kind import NumberKind
from labelmill_serving.columns.printing import Values
from labelmill_serving.columns.sample import Sample
from labelmill_serving.columns.values import as_numbers, has_number_type, share_matching

LARGEST = 1e30
SMALLEST = 1 / LARGEST
CLIP_DEVIATIONS = 4
PADDED = r"^0\d+$"
FRACTION = r"\.\d*[1-9]"
RARELY_PADDED = 0.05


class Piece(NamedTuple):
    """One dense value: (clip(x, low, high) - origin) / unit."""

    low: float
    high: float
    origin: float
    unit: float


class Numeric(NumberKind):
    name = "numeric"
    singular = "a number"
    plural = "numbers"
    advice = "Write a number such as 1234.5, or nothing."
    dtype = np.float32
    datatype = "FP32"
    json_types = frozenset({float, int, type(None)})
    json_expected = "a number or null"
    extreme_values = (1e38, -1e38)
    holds_numbers = True

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": ["number", "null"]}

    def recognises(self, sample: Sample) -> bool:
        """Numbers, unless leading zeros show them to be codes. A rare one among fractions does not."""
        if has_number_type(sample.values):
            return True
        if not sample.mostly_numbers:
            return False
        padded = share_matching(sample.present, PADDED)
        return not padded or (padded <= RARELY_PADDED and share_matching(sample.present, FRACTION) > 0.5)

    def parse(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        return as_numbers(values, booleans=True)

    def clean(self, values: Values) -> pa.Array:
        return pa.array(self.parse(values)[0], from_pandas=True)

    def clean_json(self, values: list[Any]) -> list[Any]:
        return values

    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        """A missing value reads as the median."""
        ramps = _ramps_for_each(len(columns))
        medians = []
        incomplete = []  # the columns that had a missing value
        pieces: list[Piece] = []
        column_of_piece: list[int] = []
        for position, values in enumerate(columns.values()):
            present = np.clip(values[~np.isnan(values)].astype(np.float64), -LARGEST, LARGEST)
            medians.append(float(np.median(present)) if len(present) else 0.0)
            if len(present) < len(values):
                incomplete.append(position)
            own = _pieces(present, ramps)
            pieces += own
            column_of_piece += [position] * len(own)

        graph = encoding.graph
        low, high, origin, unit = zip(*pieces, strict=True)
        raw = graph.side_by_side([graph.input(name, self.dtype) for name in columns])
        missing = graph.op("IsNaN", raw)
        filled = graph.op("Where", missing, floats(*medians), raw)
        repeated = graph.op("Gather", filled, ints(*column_of_piece), axis=1)
        clipped = graph.op("Min", graph.op("Max", repeated, floats(*low)), floats(*high))
        scaled = graph.op("Div", graph.op("Sub", clipped, floats(*origin)), floats(*unit))
        encoding.dense.append(Block(scaled, len(pieces)))
        if incomplete:
            flags = graph.op("Gather", missing, ints(*incomplete), axis=1)
            encoding.dense.append(Block(graph.cast(flags, np.float32), len(incomplete)))


def _ramps_for_each(columns: int) -> int:
    """Wide tables get fewer ramps, so that the dense width stays bounded."""
    if columns <= 40:
        return 8
    return 4 if columns <= 160 else 0


def _pieces(values: np.ndarray, ramps: int) -> list[Piece]:
    """The standard score, then a ramp from 0 to 1 between each pair of neighbouring quantiles."""
    if not len(values) or values.max() - values.min() < SMALLEST:
        return [Piece(low=0, high=0, origin=0, unit=1)]
    # A few wild values, such as a sentinel of 1e9, must not flatten the rest.
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    winsorised = np.clip(values, low, high) if high - low >= SMALLEST else values
    mean = winsorised.mean()
    deviation = max(winsorised.std(), SMALLEST)
    reach = CLIP_DEVIATIONS * deviation
    pieces = [Piece(low=mean - reach, high=mean + reach, origin=mean, unit=deviation)]
    edges = np.unique(np.quantile(winsorised, np.linspace(0, 1, ramps + 1)).astype(np.float32))
    for start, end in itertools.pairwise(edges):
        if end - start >= SMALLEST:
            pieces.append(Piece(low=start, high=end, origin=start, unit=end - start))
    return pieces
