"""A file's bytes as text."""

import logging
import math

import charset_normalizer

from labelmill_serving import InputError

log = logging.getLogger(__name__)
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
ADVICE = "Save it as UTF-8, or name its encoding in data.encoding, such as cp1251, gbk or shift_jis."


def decode(content: bytes, name: str, declared: str | None) -> str:
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=[declared.removesuffix("-sig")] if declared else USUAL_ENCODINGS,
        threshold=math.inf if declared else 0.8,  # at the default, 0.2, some valid UTF-8 is ruled out
    )
    # Nearly all UTF-8 is valid Windows-1252 too, and the library's own ranking may put that first.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise InputError(f"{name} is not {declared or 'UTF-8, UTF-16 or Windows-1252'} text. {ADVICE}")
    if match.encoding == "cp1252" and not declared:
        log.warning("%s is read as Windows-1252, not UTF-8. If that is wrong, set data.encoding.", name)
    return str(match)
