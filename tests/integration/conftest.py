import io
import logging

import pytest

from labelmill_serving.embedding.embedder import Embedder


@pytest.fixture
def logged(monkeypatch):
    """`logged()` gives what has been logged so far, whether or not a command has set the loggers up."""
    stream = io.StringIO()
    loggers = [logging.getLogger(name) for name in ("labelmill", "labelmill_serving")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        monkeypatch.setattr(logger, "handlers", [logging.StreamHandler(stream)])
        logger.setLevel(logging.INFO)
    yield stream.getvalue
    for logger, level in zip(loggers, levels, strict=True):
        logger.setLevel(level)


@pytest.fixture
def embedded(monkeypatch):
    """The texts that have gone through a text encoder."""
    texts = []
    batches = Embedder.batches

    def recorded(self, new):
        texts.extend(new)
        return batches(self, new)

    monkeypatch.setattr(Embedder, "batches", recorded)
    return texts
