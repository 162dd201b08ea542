"""Fingerprints decide what a rerun redoes. They never decide what may be read."""

import hashlib
import json
from typing import Any

from pydantic_core import to_jsonable_python

# The last release that changed how the same rows become a model. Moving it makes a rerun redo all of a day's work.
REVISION = "0.2.0"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(parts), sort_keys=True).encode()).hexdigest()[:32]


def fingerprint(*parts: Any) -> str:
    """Stands for a step's inputs and settings."""
    return digest(REVISION, *parts)
