"""Vector columns, such as embeddings: a fixed count of numbers in each row."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.graph import Block, Encoding, GraphBuilder, floats, ints
from labelmill_serving.columns.kind import NumberKind
from labelmill_serving.columns.numeric import CLIP_DEVIATIONS, LARGEST, SMALLEST
from labelmill_serving.columns.printing import Values, decoded, is_list, list_parts
from labelmill_serving.columns.sample import SAMPLE_LISTS, Sample
from labelmill_serving.columns.values import as_float32, as_numbers, as_texts, quoted, share_matching

ROWS_AT_ONCE = 2048
FITTED_ROWS = 20_000
SHOWN_NUMBERS = 4
USUAL = 0.9  # the share of values that must look like a vector; the others are faults for validation to name
MIN_WIDTH_WITH_FAULTS = 4  # shorter lists of whole numbers that differ in length are tags
CUT_SHORT = "..."  # what NumPy prints in place of most of a long array
# What pandas, NumPy, PyTorch, PostgreSQL and pgvector print around and between the numbers.
_BRACKETED = r"(?s)^(\[.*\]|\{.*\}|(array|tensor)\(.*\))$"
_WRAPPING = r"^(array|tensor)\(|dtype=[\w.]+|np\.\w+\("
_PUNCTUATION = "[](){},\"'"
_PLAIN_NUMBERS = frozenset({float, int})


class Vector(NumberKind):
    """With no `width`, a column's is that of most of its values."""

    name = "vector"
    advice = "Write a list such as [0.5, -1.2], of the same length in every row, or nothing."
    group_measure = "norm"
    drift_measure = "projection"
    dtype = np.float32
    datatype = "FP32"
    json_types = frozenset({list})
    json_expected = "a list of numbers or null"
    holds_lists = True

    def __init__(self, width: int | None = None) -> None:
        self.width = width
        count = f"{width} " if width else ""
        self.singular = f"a list of {count}numbers"
        self.plural = f"lists of {count}numbers"
        self.shape = (width,) if width else ()
        self.extreme_values = ([1e38] * (width or 1), [-1e38] * (width or 1))

    @property
    def json_schema(self) -> dict[str, Any]:
        return {"type": ["array", "null"], "items": {"type": "number"}, "minItems": self.width, "maxItems": self.width}

    def variant(self, declared: bool = False, width: int | None = None) -> "Vector":
        return Vector(width)

    def width_of(self, values: Values) -> int | None:
        lengths = _members(Sample(values).present[:SAMPLE_LISTS])[1]
        return int(np.bincount(lengths[lengths > 0]).argmax()) if lengths.any() else None

    def recognises(self, sample: Sample) -> bool:
        """Lists of numbers. Whole numbers may be tags, so their lists must be of one length."""
        if not sample.starts_with("[", "{", "a", "t"):
            return False
        texts = sample.present[:SAMPLE_LISTS]
        if share_matching(texts, _BRACKETED) < USUAL:
            return False
        members, lengths = _members(texts)
        members = members.filter(pc.not_equal(members, CUT_SHORT))
        numbers, words = as_numbers(members)
        if not len(members) or len(words) > (1 - USUAL) * len(members) or share_matching(members, r"^0\d+$"):
            return False
        counts = np.bincount(lengths[lengths > 0])
        agreeing = counts.max() / counts.sum()
        has_fractions = bool((numbers[np.isfinite(numbers)] % 1).any())
        return has_fractions or agreeing >= (USUAL if counts.argmax() >= MIN_WIDTH_WITH_FAULTS else 1)

    def parse(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        values = decoded(values)
        width = self.width or self.width_of(values) or 1
        matrix = np.full((len(values), width), np.nan, np.float32)
        is_unreadable = np.zeros(len(values), bool)
        for start in range(0, len(values), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            members, lengths = _members(values[rows])
            numbers, words = as_numbers(members, booleans=True)
            is_whole = lengths == width
            is_whole[np.searchsorted(np.cumsum(lengths), words, "right")] = False
            matrix[rows][is_whole] = as_float32(numbers[np.repeat(is_whole, lengths)]).reshape(-1, width)
            is_unreadable[rows] = ~is_whole & (lengths > 0)
        return matrix, np.flatnonzero(is_unreadable)

    def describe(self, values: Values, position: int) -> str:
        members, _ = _members(decoded(values).slice(position, 1))
        _, words = as_numbers(members, booleans=True)
        shown = quoted(values, position)
        if not len(words):
            return f"a list of {len(members)}: {shown}"
        word = quoted(members, words[0])
        if word == repr(CUT_SHORT):
            return f"{shown}, which was cut short as it was printed (save it with tolist(), or as Parquet)"
        return shown if len(members) == 1 else f"{shown}, which holds {word}"

    def shown(self, values: Values) -> pa.Array:
        """The first numbers, and how many there are. A whole embedding tells a person nothing."""
        matrix, _ = self.parse(values)
        width = matrix.shape[1]
        rest = f", ... {width} numbers" if width > SHOWN_NUMBERS else ""
        texts = [f"[{', '.join(f'{number:.4g}' for number in row)}{rest}]" for row in matrix[:, :SHOWN_NUMBERS]]
        return pa.array(texts, pa.large_string(), mask=np.isnan(matrix).all(axis=1)).fill_null("")

    def clean(self, values: Values) -> pa.Array:
        matrix, _ = self.parse(values)
        offsets = np.arange(len(matrix) + 1) * matrix.shape[1]
        return pa.LargeListArray.from_arrays(offsets, matrix.ravel(), mask=pa.array(np.isnan(matrix).all(axis=1)))

    def clean_json(self, values: list[Any]) -> np.ndarray:
        types = map(type, itertools.chain.from_iterable(values))
        if set(map(len, values)) == {self.width} and _PLAIN_NUMBERS.issuperset(types):
            return as_float32(np.array(values, np.float64))
        return self.feed_json(values)

    def for_groups(self, cleaned: pa.ChunkedArray) -> pa.ChunkedArray:
        """Each vector's Euclidean length."""
        matrix, is_missing = self._finite(cleaned)
        return _column(np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64)), is_missing)

    def for_drift(self, before: pa.ChunkedArray, after: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        """How far each vector lies along the line between the two days' means.

        The line is drawn on half of the rows and the other half are compared, so that chance alone shows no drift.
        """
        old, old_is_missing = self._finite(before)
        new, new_is_missing = self._finite(after)
        old_half = old[::2][~old_is_missing[::2]]
        new_half = new[::2][~new_is_missing[::2]]
        if not (len(old_half) and len(new_half)) or old.shape[1] != new.shape[1]:
            return super().for_drift(before, after)
        line = new_half.mean(axis=0, dtype=np.float64) - old_half.mean(axis=0, dtype=np.float64)
        return _column(old[1::2] @ line, old_is_missing[1::2]), _column(new[1::2] @ line, new_is_missing[1::2])

    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        for name, matrix in columns.items():
            encoding.dense += _blocks(encoding.graph, encoding.graph.input(name, self.dtype, matrix.shape[1:]), matrix)

    def _finite(self, cleaned: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
        """The vectors with 0 for what is missing, and which of them are missing altogether."""
        matrix, _ = self.parse(cleaned)
        is_missing = np.isnan(matrix).all(axis=1)
        return np.nan_to_num(matrix, copy=False), is_missing


def _members(values: Values) -> tuple[pa.Array, np.ndarray]:
    """The members of lists, typed or printed, end to end, and each list's length."""
    if is_list(values):
        members, lengths = list_parts(values)
        if is_list(members):  # a batch of one, as an encoder returns it
            inner, inner_lengths = list_parts(members)
            owners = np.repeat(np.arange(len(lengths)), lengths)
            return inner, np.bincount(owners, inner_lengths, len(lengths)).astype(np.int64)
        return members, lengths
    texts = pc.replace_substring_regex(as_texts(values), _WRAPPING, " ")
    for mark in _PUNCTUATION:
        texts = pc.replace_substring(texts, mark, " ")
    texts = pc.ascii_trim_whitespace(texts)
    return list_parts(pc.ascii_split_whitespace(pc.if_else(pc.equal(texts, ""), None, texts)))


def _column(numbers: np.ndarray, is_missing: np.ndarray) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(numbers, pa.float64(), mask=is_missing)])


def _blocks(graph: GraphBuilder, raw: str, matrix: np.ndarray) -> list[Block]:
    """Each number's clipped standard score, or 0 if it is missing, and a flag for a missing vector."""
    stride = max(1, len(matrix) // FITTED_ROWS)
    training = np.ma.masked_invalid(np.clip(matrix[::stride], -LARGEST, LARGEST).astype(np.float64))
    mean = training.mean(axis=0).filled(0)
    deviation = training.std(axis=0).filled(0)
    reach = CLIP_DEVIATIONS * deviation

    missing = graph.op("IsNaN", raw)
    filled = graph.op("Where", missing, floats(*mean), raw)
    clipped = graph.op("Min", graph.op("Max", filled, floats(*(mean - reach))), floats(*(mean + reach)))
    scaled = graph.op("Div", graph.op("Sub", clipped, floats(*mean)), floats(*np.maximum(deviation, SMALLEST)))
    all_missing = graph.op("ReduceMin", graph.cast(missing, np.float32), ints(1))
    return [Block(scaled, matrix.shape[1]), Block(all_missing, 1)]
