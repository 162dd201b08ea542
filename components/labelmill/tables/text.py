"""A file's bytes as text."""

import codecs
import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import charset_normalizer

from labelmill_serving import InputError

log = logging.getLogger(__name__)
BLOCK_BYTES = 1 << 20
SAMPLE_RUNS = 1000
MAX_CHAOS = 0.2  # charset_normalizer's own limit for plausible text
NOT_ASCII = re.compile(rb"[\x80-\xff]{1,60}[\x80-\xbf]{0,3}")  # never ends inside a UTF-8 character
ADVICE = "Save it as UTF-8, or name its encoding in data.encoding, such as cp1251, gbk or shift_jis."


@contextmanager
def open_text(path: Path, name: str, declared: str | None) -> Iterator[IO[str]]:
    """Open UTF-8, UTF-16 with its byte-order mark, or else the `declared` encoding, by default Windows-1252."""
    encoding = _encoding(path, name, declared)
    try:
        with path.open(encoding=encoding, newline="") as text:
            yield text
    except LookupError as error:
        if type(error) is not LookupError:  # a KeyError or an IndexError
            raise
        raise InputError(f"cannot read {name}: {declared!r} is not a text encoding. {ADVICE}") from None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(f"{name} is not {declared or 'UTF-8'} text throughout, as in {near!r}. {ADVICE}") from None


def _encoding(path: Path, name: str, declared: str | None) -> str:
    with path.open("rb") as stream:
        if stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "utf-16"
        stream.seek(0)
        sample = _sample(stream)
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "cp1252"], threshold=math.inf)
    chaos = {match.encoding: match.chaos for match in matches}
    if "utf_8" in chaos and (sample or not declared):
        return "utf-8-sig"
    if declared:
        return declared
    if chaos.get("cp1252", math.inf) >= MAX_CHAOS:
        raise InputError(f"{name} is not UTF-8 or Windows-1252 text. {ADVICE}")
    log.warning("%s is not UTF-8, so it is read as Windows-1252. If that is wrong, set data.encoding.", name)
    return "cp1252"


def _sample(stream: IO[bytes]) -> bytes:
    """The first bytes that are not ASCII, wherever they are.

    In whole rows, ids and numbers would hide garbled words, and a few accents would pass for garbling. So only words
    of three or more different such bytes are judged, and a plain word stands for each accent after the first.
    """
    while block := stream.read(BLOCK_BYTES):
        if not block.isascii():
            runs = [run[0] for run in NOT_ASCII.finditer(block + stream.read(64)) if run.start() < len(block)]
            words = [run if len(set(run)) > 2 else b"word" for run in runs[:SAMPLE_RUNS]]
            first_accent = [] if words[0] == runs[0] else [runs[0], b"word " * 10]
            return b" ".join(first_accent + words)
    return b""
