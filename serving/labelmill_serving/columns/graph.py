"""What a kind of column writes its encoding with. The encode step supplies the ONNX side, which serving lacks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np


class GraphBuilder(ABC):
    """Builds an ONNX graph. Tensors are named by strings, and an array given as an operand becomes a constant."""

    @abstractmethod
    def input(self, name: str, dtype: type, shape: tuple[int, ...] = ()) -> str:
        """Declare an input with a value of this `shape` for each row. The dtype of strings is `object`."""

    @abstractmethod
    def op(self, operator: str, *operands: str | np.ndarray, results: int = 1, **attributes: Any) -> str:
        """Add a node, and return its first result."""

    @abstractmethod
    def cast(self, tensor: str, dtype: type) -> str:
        """The tensor with another element type."""

    @abstractmethod
    def blank(self) -> Self:
        """A new, empty graph."""

    @abstractmethod
    def run_on_texts(self, texts: np.ndarray, outputs: list[str]) -> Iterator[list[np.ndarray]]:
        """Feed `texts` to the graph's one input, and give these string tensors for a batch at a time."""

    def side_by_side(self, vectors: list[str]) -> str:
        """A matrix with the vectors as its columns, in three nodes however many there are."""
        joined = self.op("Concat", *vectors, axis=0)
        return self.op("Transpose", self.op("Reshape", joined, ints(len(vectors), -1)))

    def columns(self, matrix: str, start: int, end: int | None) -> str:
        """`matrix[:, start:end]`."""
        return self.op("Slice", matrix, ints(start), ints(2**31 if end is None else end), ints(1))

    def lookup(self, strings: str, codes: dict[str, int]) -> str:
        """Each string's code, or 0."""
        codes = codes or {"": 0}
        return self.op(
            "LabelEncoder", strings, keys_strings=list(codes), values_int64s=list(codes.values()), default_int64=0
        )


class Block(NamedTuple):
    """A tensor of dense values, of shape (rows, width)."""

    tensor: str
    width: int


@dataclass
class Encoding:
    """What the kinds have added to a graph: dense blocks, and one bag of weighted tokens that they share."""

    graph: GraphBuilder
    tokens_per_column: int  # how much of the bag's vocabulary one column may take
    days: np.ndarray  # the day that each training row is from
    as_written: frozenset[str] = frozenset()  # the inputs that are declared categories
    dense: list[Block] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    weights: list[str] = field(default_factory=list)
    vocabulary: int = 1  # token 0 is padding, and anything unknown
    categories: dict[str, list[str]] = field(default_factory=dict)  # the known values, by input
    spellings: dict[str, list[str]] = field(default_factory=dict)  # other values that stand for those

    def add_to_bag(self, tokens: str, weights: str, new_tokens: int) -> None:
        """Both tensors have the shape (rows, any). Their tokens are numbered from `vocabulary` up."""
        self.tokens.append(tokens)
        self.weights.append(weights)
        self.vocabulary += new_tokens


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)
