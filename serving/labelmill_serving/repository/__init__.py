"""The model repository: immutable versions, and the history that says which one is deployed."""

from labelmill_serving.repository.repository import HISTORY_COPY, HISTORY_FILE, Repository
from labelmill_serving.repository.version import (
    CATEGORIES_FILE,
    METADATA_FILE,
    MODEL_FILE,
    REFERENCE_FILE,
    TRAINED_FILE,
    Categories,
    Metadata,
)

__all__ = [
    "CATEGORIES_FILE",
    "HISTORY_COPY",
    "HISTORY_FILE",
    "METADATA_FILE",
    "MODEL_FILE",
    "REFERENCE_FILE",
    "TRAINED_FILE",
    "Categories",
    "Metadata",
    "Repository",
]
