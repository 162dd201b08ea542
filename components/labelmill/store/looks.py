"""What `labelmill rules` last showed of each source. Nothing else reads it, so losing it loses nothing else."""

import base64
import datetime as dt
import logging
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from labelmill.config import Config
from labelmill_serving import InputError
from labelmill_serving.repository.files import Document

log = logging.getLogger(__name__)


class Seen(BaseModel):
    """One source, at the last look."""

    definition: str | None  # a digest of the rule; None for votes from a file
    date: dt.date | None
    rows: str  # a digest of the rows' ids
    content: str  # and of their values
    classes: list[str]
    votes: str  # `packed`, in the order of the ids
    coverage: float
    gold_votes: int
    gold_accuracy: float | None


class Look(Document):
    sources: dict[str, Seen] = {}


def packed(votes: np.ndarray) -> str:
    """
    >>> unpacked(packed(np.array([1, -1, 0])), 3).tolist()
    [1, -1, 0]
    """
    return base64.b64encode(zlib.compress(votes.astype(np.int8).tobytes(), level=1)).decode()


def unpacked(text: str, rows: int) -> np.ndarray | None:
    """None if the text is not that of so many votes."""
    try:
        votes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.int8)
    except (ValueError, zlib.error):
        return None
    return votes if len(votes) == rows else None


def last_look(config: Config) -> Look | None:
    try:
        return Look.read(_path(config))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (InputError, OSError):
        log.warning("%s cannot be read, so this counts as a first look.", _path(config))
        return None


def keep_look(config: Config, look: Look) -> None:
    path = _path(config)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        look.write(path)
    except OSError as error:
        log.warning("%s cannot be written (%s), so the next look cannot compare with this one.", path, error.strerror)


def _path(config: Config) -> Path:
    return config.store_path / "looks" / f"{config.name}.json"
