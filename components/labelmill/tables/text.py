"""A file's bytes as text."""

import codecs
import logging
import math
from itertools import islice
from pathlib import Path

import charset_normalizer

log = logging.getLogger(__name__)
MAX_CHAOS = 0.2  # charset_normalizer's own limit for plausible text


def encoding_of(path: Path, name: str, declared: str | None) -> str:
    """Judged by the first blocks that are not ASCII. If none is plausible it is UTF-8, in which reading will fail."""
    if declared and declared.startswith(("utf-16", "utf-32")):
        return declared
    with path.open("rb") as stream:
        blocks = iter(lambda: stream.read(1 << 16) + stream.readline(), b"")
        sample = b"".join(islice((block for block in blocks if not block.isascii()), 64))
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # its blocks may end within a character
        return "utf-16"
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", declared or "cp1252"], threshold=math.inf)
    # Nearly all UTF-8 is valid in a code page too, and the library's own ranking may put that first.
    if not matches or any(match.encoding == "utf_8" for match in matches):
        return "utf-8-sig"
    if not declared and matches[0].chaos < MAX_CHAOS:
        log.warning("%s is read as Windows-1252, not UTF-8. If that is wrong, set data.encoding.", name)
        return "cp1252"
    return declared or "utf-8"
