"""Adds the texts' vectors to a model's inputs, through the cache if there is one."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from labelmill_serving.columns import Column
from labelmill_serving.embedding.cache import VectorCache, text_key
from labelmill_serving.embedding.embedder import open_embedder
from labelmill_serving.embedding.text_encoder import TextEncoder, embedding_inputs

log = logging.getLogger(__name__)
PROGRESS_SECONDS = 5.0  # also the most work that a killed process loses

Feeds = dict[str, np.ndarray]


class Embeddings:
    """The vectors of a model's text columns, computed afresh on the CPU. `folder` holds the encoder's files."""

    _may_use_gpu = False

    def __init__(self, encoder: TextEncoder, folder: Path, columns: list[Column], threads: int | None = None) -> None:
        self._inputs = embedding_inputs(columns)
        self._embedder = open_embedder(encoder, folder, threads, self._may_use_gpu)

    def expect(self, batches: Iterable[Feeds]) -> None:
        """Be told of the work that is to come."""

    def added_to(self, feeds: Feeds) -> Feeds:
        """Vectors that `feeds` has already are kept."""
        absent = {texts: name for texts, name in self._inputs.items() if name not in feeds}
        return feeds | {name: self._embed(feeds[texts].tolist()) for texts, name in absent.items()}

    def _embed(self, texts: list[str]) -> np.ndarray:
        return self._embedder.embed(texts)


class CachedEmbeddings(Embeddings):
    """For work in bulk: only new texts are embedded, on a GPU if there is one, and progress is logged."""

    _may_use_gpu = True

    def __init__(
        self, encoder: TextEncoder, folder: Path, columns: list[Column], cache: Path, threads: int | None = None
    ) -> None:
        super().__init__(encoder, folder, columns, threads)
        self._identity = encoder.identity
        self._cache = VectorCache(cache)
        self._expected = 0
        self._done = 0
        self._seconds = 0.0  # of embedding, since progress was last logged

    def expect(self, batches: Iterable[Feeds]) -> None:
        """Count the new texts that are to come, so that the log can say how far the work is."""
        new = set()
        for feeds in batches:
            texts = {text for name in self._inputs for text in feeds[name] if text}
            new |= self._cache.absent([text_key(self._identity, text) for text in texts])
        self._expected = self._done + len(new)
        log.info("embed: %d new texts, on the %s", len(new), "GPU" if self._embedder.on_gpu else "CPU")

    def _embed(self, texts: list[str]) -> np.ndarray:
        keys = {text: text_key(self._identity, text) for text in texts if text}
        known = self._cache.get(list(keys.values()))
        if new := [text for text, key in keys.items() if key not in known]:
            known |= self._embed_and_store(new, [keys[text] for text in new])
        vectors = np.zeros((len(texts), self._embedder.encoder.width), np.float32)
        for row, text in enumerate(texts):
            if text:
                vectors[row] = known[keys[text]]
        return vectors

    def _embed_and_store(self, texts: list[str], keys: list[bytes]) -> dict[bytes, np.ndarray]:
        stored: dict[bytes, np.ndarray] = {}
        pending: dict[bytes, np.ndarray] = {}
        since = time.monotonic() - self._seconds
        for places, vectors in self._embedder.batches(texts):
            pending.update(zip((keys[place] for place in places), vectors, strict=True))
            self._done += len(places)
            if time.monotonic() - since >= PROGRESS_SECONDS:
                self._cache.put(pending)
                stored |= pending
                pending = {}
                log.info("embed: %d%s texts", self._done, f" of {self._expected}" if self._expected else "")
                since = time.monotonic()
        self._cache.put(pending)
        self._seconds = time.monotonic() - since
        return stored | pending


def open_embeddings(
    encoder: TextEncoder, folder: Path, columns: list[Column], cache: Path | None, threads: int | None = None
) -> Embeddings:
    if cache is None:
        return Embeddings(encoder, folder, columns, threads)
    return CachedEmbeddings(encoder, folder, columns, cache, threads)
