"""The fitted encoder: one ONNX graph that training runs, and that the exported model begins with."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import onnx
import pyarrow as pa
import scipy.sparse as sp

from labelmill.store.encoded import FittedEncoder
from labelmill.store.matrices import Matrices
from labelmill.store.slots import Output
from labelmill_serving.columns import Column, feeds
from labelmill_serving.embedding import (
    TEXT_ENCODER_FILES,
    TEXT_ENCODER_KEY,
    Embeddings,
    TextEncoder,
    embedding_inputs,
    open_embeddings,
)
from labelmill_serving.repository import CATEGORIES_FILE, Categories
from labelmill_serving.repository.files import link_or_copy, sha256
from labelmill_serving.scorer import batches, open_session

if TYPE_CHECKING:
    from labelmill_models.inputs import Features

PREFIX = "labelmill/"  # of every tensor but the inputs and the score
GRAPH_FILE = "encoder.onnx"


class Pretrained(NamedTuple):
    """A text encoder, the folder that holds its files, and the file that caches its vectors."""

    encoder: TextEncoder
    folder: Path
    cache: Path | None = None


@dataclass
class Encoder:
    """Turns raw columns into a network's inputs. The graph's outputs are those inputs, each under `PREFIX`."""

    model: onnx.ModelProto
    columns: list[Column]
    widths: tuple[int, int]  # dense values, and tokens in the vocabulary
    categories: dict[str, list[str]] = field(repr=False)  # the values that it knows, by column
    spellings: dict[str, list[str]] = field(repr=False)  # other values that stand for those
    pretrained: Pretrained | None = None  # gives the graph a vector for each text

    @property
    def outputs(self) -> list[str]:
        return [output.name.removeprefix(PREFIX) for output in self.model.graph.output]

    @cached_property
    def _session(self) -> Any:
        return open_session(self.model.SerializeToString())

    @cached_property
    def _embeddings(self) -> Embeddings | None:
        if self.pretrained is None:
            return None
        return open_embeddings(self.pretrained.encoder, self.pretrained.folder, self.columns, self.pretrained.cache)

    def expect(self, tables: Iterable[pa.Table]) -> None:
        """Be told of all the rows that are to be encoded, so that the log can say how far the text encoder is."""
        if self._embeddings:
            texts = [column for column in self.columns if column.input in embedding_inputs(self.columns)]
            self._embeddings.expect(feeds(table, texts, strict=False) for table in tables)

    def transform(self, tables: Iterable[pa.Table], rows: int, dtype: type = np.float32) -> "Features":
        """`encode`, as the estimators take it."""
        return self.encode(tables, rows, dtype).features()

    def encode(self, tables: Iterable[pa.Table], rows: int, dtype: type = np.float32) -> Matrices:
        """Encode `rows` rows, which may arrive in several tables. `dtype` is that of the dense values.

        A value that cannot be read is missing: validation has named it, and an operator has accepted its day.
        """
        width, vocabulary = self.widths
        dense: np.ndarray = np.empty((rows, width), dtype)
        bags = [sp.csr_array((0, vocabulary), dtype=np.float32)]
        start = 0
        for table in tables:
            for batch in batches(feeds(table, self.columns, strict=False), self.columns):
                results = self._session.run(None, self._embeddings.added_to(batch) if self._embeddings else batch)
                encoded = dict(zip(self.outputs, results, strict=True))
                end = start + len(results[0])
                if width:
                    dense[start:end] = encoded["dense"]
                if vocabulary:
                    bags.append(_sparse(encoded["tokens"], encoded["weights"], vocabulary))
                start = end
        return Matrices(dense, sp.vstack(bags, format="csr") if vocabulary else sp.csr_array((rows, 0)))

    def save(self, folder: Path) -> FittedEncoder:
        (folder / GRAPH_FILE).write_bytes(self.model.SerializeToString())
        self.save_companions(folder)
        dense, vocabulary = self.widths
        checksum = sha256(folder / GRAPH_FILE)
        return FittedEncoder(checksum=checksum, columns=self.columns, dense=dense, vocabulary=vocabulary)

    def save_companions(self, folder: Path) -> None:
        """The files that go with the graph, and with any model that begins with it."""
        Categories(known=self.categories, spellings=self.spellings).write(folder / CATEGORIES_FILE)
        if self.pretrained:
            for name in TEXT_ENCODER_FILES:
                link_or_copy(self.pretrained.folder / name, folder / name)

    @classmethod
    def load(cls, stored: Output[FittedEncoder], cache: Path | None = None) -> "Encoder":
        """`cache` is the file that keeps the text encoder's vectors."""
        categories = Categories.read(stored.folder / CATEGORIES_FILE)
        model = onnx.load(stored.folder / GRAPH_FILE)
        pretrained = None
        for entry in model.metadata_props:
            if entry.key == TEXT_ENCODER_KEY:
                pretrained = Pretrained(TextEncoder.model_validate_json(entry.value), stored.folder, cache)
        return cls(
            model=model,
            columns=stored.result.columns,
            widths=(stored.result.dense, stored.result.vocabulary),
            categories=categories.known,
            spellings=categories.spellings,
            pretrained=pretrained,
        )


def _sparse(tokens: np.ndarray, weights: np.ndarray, vocabulary: int) -> sp.csr_array:
    """Padded bags, of shape (rows, longest), as a matrix of shape (rows, vocabulary)."""
    used = weights != 0
    row_ends = np.concatenate([[0], used.sum(axis=1).cumsum()]).astype(np.int32)
    return sp.csr_array((weights[used], tokens[used], row_ends), shape=(len(tokens), vocabulary))
