"""Rules that search a column: regular expressions, and lists of words."""

import time
import unicodedata
from collections import defaultdict

import numpy as np
import pyarrow.compute as pc
import regex

from labelmill.config.rules import Rule
from labelmill.rules.columns import Columns, MissingColumnError, RuleError
from labelmill.rules.forms import Texts, fold

ROW_SECONDS = 1.0
# A rule's budget for a piece of the rows, which is all that most tables have.
RULE_SECONDS = 20.0
SECONDS_PER_TEXT = 0.001

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
SPACED_LETTER = rf"[^\W{UNSPACED}\ufe0f]"  # with digits and combining marks, but not the mark that ends an emoji
MAX_PREFILTERED = 2000  # words; RE2 refuses a much longer pattern


def search_regex(rule: Rule, columns: Columns) -> np.ndarray:
    """Whether the pattern is found anywhere in each row's value."""
    texts = columns.texts(_column(rule, columns))
    pattern = regex.compile(unicodedata.normalize("NFC", str(rule.regex)))
    return _search(rule, pattern, texts, np.unique(texts.which[texts.which >= 0]), columns)


def search_words(rule: Rule, columns: Columns) -> np.ndarray:
    """Whether any of the words or phrases stands whole in each row's value."""
    texts = columns.texts(_column(rule, columns), folded=True)
    phrases = [fold(phrase) for phrase in rule.words]
    candidates = np.arange(len(texts.distinct))
    if len(phrases) <= MAX_PREFILTERED:  # Arrow rules out most texts far faster
        parts = [max(phrase.split(), key=len) for phrase in phrases]
        literals = ["".join(f"\\x{{{ord(character):x}}}" for character in part) for part in parts]
        candidates = np.flatnonzero(pc.match_substring_regex(texts.distinct, "|".join(literals)))
    return _search(rule, words_pattern(phrases), texts, candidates, columns)


def words_pattern(phrases: list[str]) -> "regex.Pattern[str]":
    """Finds folded phrases in a folded text. Only an end that is a letter or a digit needs a boundary.

    >>> pattern = words_pattern(["c++", "$5", "my channel", "订阅"])
    >>> [bool(pattern.search(text)) for text in ("in c++.", "abc++", "$50", "my\\nchannel!", "请订阅我")]
    [True, False, False, True, True]
    """
    endings = defaultdict(list)  # by first character, so that a long list is not tried word by word
    for phrase in phrases:
        words = " ".join(phrase.split())
        rest = r"\s+".join(regex.escape(part) for part in words[1:].split(" "))
        endings[words[0]].append(rest + _end(words[-1]))
    branches = []
    for first, rests in endings.items():
        start = f"(?<!{SPACED_LETTER}.)" if regex.match(SPACED_LETTER, first) else ""
        branches.append(f"{regex.escape(first)}{start}(?:{'|'.join(rests)})")
    return regex.compile("|".join(branches))


def _end(last: str) -> str:
    if regex.match(SPACED_LETTER, last):
        return f"(?!{SPACED_LETTER})"
    return r"(?!\p{M})" if last.isalpha() else ""  # a further mark would make it another letter


def _column(rule: Rule, columns: Columns) -> str:
    name = columns.find(str(rule.column))
    if name is None:
        raise MissingColumnError(str(rule.name), str(rule.column), columns)
    return name


def _search(
    rule: Rule, pattern: "regex.Pattern[str]", texts: Texts, candidates: np.ndarray, columns: Columns
) -> np.ndarray:
    """`candidates` are the places of the distinct texts that may match."""

    def too_slow(place: int, what: str) -> RuleError:
        row = columns.row(int(np.argmax(texts.which == place)))
        remedy = "Shorten the list." if rule.words else "Look for a repeat of a repeat, such as (a+)+ or .*.*."
        return RuleError(f"the rule {rule.name!r} {what} {row}, and was stopped. {remedy}")

    budget = RULE_SECONDS + SECONDS_PER_TEXT * len(candidates)
    deadline = time.monotonic() + budget
    found = np.zeros(len(texts.distinct) + 1, bool)  # the last is for missing values
    for place, text in zip(candidates.tolist(), texts.distinct.take(candidates).to_pylist(), strict=True):
        try:
            if pattern.search(text, timeout=ROW_SECONDS):
                found[place] = True
        except (TimeoutError, MemoryError):
            raise too_slow(place, f"took over {ROW_SECONDS:g} s on") from None
        if time.monotonic() > deadline:
            raise too_slow(place, f"had used its {budget:.0f} s for all rows by") from None
    return found[texts.which]
