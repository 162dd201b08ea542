"""Runs a text encoder: texts in, vectors of unit length out."""

import importlib.util
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from labelmill_serving.embedding.text_encoder import TOKENIZER_FILE, WEIGHTS_FILE, TextEncoder
from labelmill_serving.errors import InputError
from labelmill_serving.sessions import CUDA, open_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

CPU_BATCH_TOKENS = 512  # a larger batch is no faster, and its memory is never given back
GPU_BATCH_TOKENS = 16_384
INTEGERS = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}
INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # what each is fed, given the token ids
    "input_ids": np.asarray,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.indices(ids.shape)[1],
}
POOLINGS = {
    "mean": lambda states: states.mean(axis=1),
    "max": lambda states: states.max(axis=1),
    "first": lambda states: states[:, 0],
    "last": lambda states: states[:, -1],
    "none": lambda states: states,
}

_open: WeakValueDictionary[tuple[str, int | None, bool], "Embedder"] = WeakValueDictionary()


class Embedder:
    """A batch holds texts of one length in tokens. Nothing is padded, so no text's vector depends on another text."""

    def __init__(self, encoder: TextEncoder, tokenizer: "CompiledTokenizer", session: "InferenceSession") -> None:
        self.encoder = encoder
        self.on_gpu = CUDA in session.get_providers()
        self._tokenizer = tokenizer
        self._session = session

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The vectors of cleaned texts, of shape (texts, width). An empty text's is all zeros."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        vectors = np.empty((len(places), self.encoder.width), np.float32)
        for members, batch in self.batches(list(places)):
            vectors[members] = batch
        return vectors[[places[text] for text in texts]]

    def batches(self, texts: list[str]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Some of the texts' positions and their vectors, until each text has had its turn."""
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        by_length = defaultdict(list)
        for place, text in enumerate(texts):
            by_length[len(tokens[place]) if text else 0].append(place)
        if empty := by_length.pop(0, None):
            yield empty, np.zeros((len(empty), self.encoder.width), np.float32)
        for length, places in by_length.items():
            size = max(1, (GPU_BATCH_TOKENS if self.on_gpu else CPU_BATCH_TOKENS) // length)
            for start in range(0, len(places), size):
                members = places[start : start + size]
                yield members, self.embed_tokens(np.array([tokens[place] for place in members]))

    def embed_tokens(self, ids: np.ndarray) -> np.ndarray:
        """The vectors for token ids of shape (texts, tokens)."""
        (states,) = self._session.run([self.encoder.output], token_feeds(self._session, ids))
        pooled = POOLINGS[self.encoder.pooling](states.astype(np.float32, copy=False))
        return pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)


def token_feeds(session: "InferenceSession", ids: np.ndarray) -> dict[str, np.ndarray]:
    return {wanted.name: INPUTS[wanted.name](ids).astype(INTEGERS[wanted.type]) for wanted in session.get_inputs()}


def open_tokenizer(path: Path, max_tokens: int) -> "CompiledTokenizer":
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=max_tokens)
    return tokenizer.compile()


def open_embedder(encoder: TextEncoder, folder: Path, threads: int | None = None, gpu: bool = False) -> Embedder:
    """The encoder whose files are in `folder`. Models that have the same one share it in memory."""
    if not importlib.util.find_spec("tokenizers"):
        raise InputError(
            f"the model in {folder} has a text encoder, which needs labelmill[text]. "
            "From a checkout, install it with: pip install '.[text]'"
        )
    encoder.check_files(folder)
    key = (encoder.identity, threads, gpu)
    embedder = _open.get(key)
    if embedder is None:
        tokenizer = open_tokenizer(folder / TOKENIZER_FILE, encoder.max_tokens)
        session = open_session(folder / WEIGHTS_FILE, threads, gpu)
        embedder = _open[key] = Embedder(encoder, tokenizer, session)
    return embedder
