"""Texts' vectors, and their cache."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from labelmill.steps.encode.pretrained.inspection import inspect_encoder
from labelmill_serving import sessions
from labelmill_serving.columns import Column
from labelmill_serving.embedding import VectorCache, inputs, open_embeddings
from labelmill_serving.embedding.cache import KEPT_DAYS
from labelmill_serving.embedding.embedder import Embedder
from text_encoders import WIDTH, token_vectors, unit, write_encoder

COLUMNS = [Column(name="note", kind="text", input="note")]
TEXTS = [f"word{number} " * length + "thanks" for number in range(10) for length in range(1, 6)]


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache" / "embeddings.sqlite"


@pytest.fixture
def embed(tmp_path):
    """Each call opens the encoder and the cache anew, as another process would."""

    def embed(texts, cache=None, seed=0):
        folder = tmp_path / f"encoder-{seed}"
        if not folder.exists():
            write_encoder(folder, seed, file="text_encoder.onnx")
        embeddings = open_embeddings(inspect_encoder(folder, folder, "tiny", None), folder, COLUMNS, cache)
        feeds = {"note": np.array(texts, object)}
        embeddings.expect([feeds])
        return embeddings.added_to(feeds)["labelmill/embedding/note"]

    return embed


def expected(texts, seed=0):
    return np.array([unit(token_vectors(text, seed).mean(axis=0)) for text in texts])


@pytest.mark.parametrize("cached", [False, True])
def test_a_vector_is_the_mean_of_the_first_128_tokens_at_unit_length(embed, cache, cached):
    start = "refund " * 127 + "now"
    vectors = embed([*TEXTS, "", start + " thanks" * 5000, TEXTS[0], "\0 ☃"], cache if cached else None)
    assert vectors[:-4] == pytest.approx(expected(TEXTS), abs=1e-6)
    assert not vectors[-4].any()
    assert vectors[-3:] == pytest.approx(expected([start, TEXTS[0], "unknown"]), abs=1e-5)
    assert embed([], cache if cached else None).shape == (0, WIDTH)


def test_a_text_is_embedded_once_for_each_encoder(embed, cache, embedded):
    embed(TEXTS[:30] * 2, cache)
    assert embed(TEXTS, cache) == pytest.approx(expected(TEXTS), abs=1e-6)
    assert sorted(embedded) == sorted(TEXTS)
    assert embed(TEXTS, cache, seed=1) == pytest.approx(expected(TEXTS, seed=1), abs=1e-6)


def test_work_that_was_cut_short_goes_on_from_where_it_was(embed, cache, monkeypatch, logged):
    batches = Embedder.batches

    def two_batches(self, texts):
        whole = batches(self, texts)
        yield next(whole)
        yield next(whole)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(inputs, "PROGRESS_SECONDS", 0)
        patch.setattr(Embedder, "batches", two_batches)
        with pytest.raises(KeyboardInterrupt):
            embed(TEXTS, cache)
    assert "embed: 20 of 50 texts" in logged()
    assert embed(TEXTS, cache) == pytest.approx(expected(TEXTS), abs=1e-6)
    assert "embed: 30 new texts" in logged()


def test_the_cache_stops_growing_and_keeps_what_is_used(cache):
    vectors = VectorCache(cache)
    vectors.put({b"daily": np.ones(384), b"once": np.ones(384)})
    sizes = []
    for day in range(4 * KEPT_DAYS):
        vectors.put({f"{day}/{text}".encode(): np.ones(384) for text in range(200)})
        assert list(vectors.get([b"daily"])) == [b"daily"]
        for _ in range(2):  # a rerun is no further day
            vectors.end_day(str(day))
        assert vectors.absent([b"once"]) == (set() if day < KEPT_DAYS else {b"once"})
        sizes.append(cache.stat().st_size)
    assert sizes[-1] < 1.1 * sizes[KEPT_DAYS]


def test_a_damaged_cache_is_made_again(embed, cache, embedded, logged):
    embed(TEXTS, cache)
    cache.write_bytes(os.urandom(50_000))
    for _ in range(2):
        assert embed(TEXTS, cache) == pytest.approx(expected(TEXTS), abs=1e-6)
    assert len(embedded) == 2 * len(TEXTS)
    assert logged().count("will be embedded again") == 1


def test_a_cache_that_cannot_be_written_only_warns(embed, cache, logged):
    cache.parent.touch()
    assert embed(TEXTS, cache) == pytest.approx(expected(TEXTS), abs=1e-6)
    assert logged().count("will be embedded again") == 1


def test_several_writers_share_the_cache(cache, logged):
    def write(writer):
        for text in range(20):
            VectorCache(cache).put({bytes([writer, text]): np.full(4, text)})
            assert VectorCache(cache).get([bytes([writer, text])])[bytes([writer, text])].tolist() == [text] * 4

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert not logged()


def test_a_gpu_is_asked_for_without_tf32_and_only_where_it_may_be_used(monkeypatch):
    monkeypatch.setattr(sessions.ort, "get_available_providers", lambda: [sessions.CUDA, sessions.CPU])
    monkeypatch.setattr(sessions.ort, "preload_dlls", lambda: None)
    monkeypatch.setattr(sessions.ort, "InferenceSession", lambda model, options, providers: providers)
    assert sessions.open_session(b"", gpu=True) == [(sessions.CUDA, {"use_tf32": "0"}), sessions.CPU]
    assert sessions.open_session(b"") == [sessions.CPU]
