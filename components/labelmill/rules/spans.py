"""Where in a text a pattern or a word was found, for showing it."""

import bisect
import itertools
import unicodedata

import regex

from labelmill.config.rules import Rule
from labelmill.rules.forms import fold
from labelmill.rules.patterns import words_pattern


def first_matches(rule: Rule, texts: list[str]) -> list[tuple[int, int] | None]:
    """The start and the end in each NFC text. The rule has searched them before, so it is known to finish.

    >>> first_matches(Rule(name="road", column="text", words=["strasse"], vote=1), ["Große Straße 5", "Weg"])
    [(6, 12), None]
    """
    if rule.regex:
        pattern = regex.compile(unicodedata.normalize("NFC", rule.regex))
        return [found.span() if (found := pattern.search(text)) else None for text in texts]
    pattern = words_pattern([fold(phrase) for phrase in rule.words])
    return [_first_word(pattern, text) for text in texts]


def _first_word(pattern: "regex.Pattern[str]", text: str) -> tuple[int, int] | None:
    """Words are found in the folded text, where one character may have become several."""
    pieces = list(map(fold, text))
    found = pattern.search("".join(pieces))
    if found is None:
        return None
    ends = list(itertools.accumulate(map(len, pieces)))
    return bisect.bisect_right(ends, found.start()), bisect.bisect_left(ends, found.end()) + 1
