"""A pretrained sentence encoder, which gives each text a vector. The `tokenizers` package is imported on first use."""

from labelmill_serving.embedding.cache import VectorCache
from labelmill_serving.embedding.inputs import Embeddings, open_embeddings
from labelmill_serving.embedding.text_encoder import (
    TEXT_ENCODER_FILES,
    TEXT_ENCODER_KEY,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    TextEncoder,
    embedding_inputs,
)

__all__ = [
    "TEXT_ENCODER_FILES",
    "TEXT_ENCODER_KEY",
    "TOKENIZER_FILE",
    "WEIGHTS_FILE",
    "Embeddings",
    "TextEncoder",
    "VectorCache",
    "embedding_inputs",
    "open_embeddings",
]
