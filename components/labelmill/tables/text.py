"""A file's bytes as text."""

import logging
import math

import charset_normalizer

from labelmill_serving import InputError

log = logging.getLogger(__name__)
MAX_CHAOS = 0.2  # charset_normalizer's own limit for plausible text
ADVICE = "Save it as UTF-8, or name its encoding in data.encoding, such as cp1251, gbk or shift_jis."


def decode(content: bytes, name: str, declared: str | None) -> str:
    code_page = (declared or "cp1252").removesuffix("-sig")
    candidates = [code_page] if code_page.startswith("utf") else ["utf_8", "utf_16", code_page]
    matches = charset_normalizer.from_bytes(content, cp_isolation=candidates, threshold=math.inf)
    # Nearly all UTF-8 is valid in a code page too, and the library's own ranking may put that first.
    match = min(matches, key=lambda match: not match.encoding.startswith("utf"), default=None)
    if match is None or (match.encoding == "cp1252" and not declared and match.chaos >= MAX_CHAOS):
        raise InputError(f"{name} is not {declared or 'UTF-8, UTF-16 or Windows-1252'} text. {ADVICE}")
    if match.encoding == "cp1252" and not declared:
        log.warning("%s is read as Windows-1252, not UTF-8. If that is wrong, set data.encoding.", name)
    return str(match)
