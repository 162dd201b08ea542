"""Categories and numbers that look like something else, and the config line that would say so."""

import re
import string

import numpy as np
import pyarrow.compute as pc

from labelmill_serving.columns.kinds import KINDS, Kind
from labelmill_serving.columns.numeric import PADDED, RARELY_PADDED
from labelmill_serving.columns.printing import Values
from labelmill_serving.columns.sample import FEW_VALUES, Sample
from labelmill_serving.columns.times import as_seconds
from labelmill_serving.columns.values import NUMBER, quoted, share_matching

ID_NAME = re.compile(r"(?i:^(id|key|uuid|task|index)$|[_ .-](id|key|uuid|no|number)$)|[a-z]ID$|[A-Za-z]Id$")
NAMED_ID_DISTINCT = 0.5  # the share of distinct values from which a column that is named like an id is one
ID_DISTINCT = 0.95
CHANCE_REPEATS = 20  # whole numbers that lie close enough for this many, and have none, were handed out one by one
RECENT_SECONDS = (946_684_800, 2_208_988_800)  # the years 2000 to 2039
TESTED_TIMES = 200
MOST = 0.8
MANY_NUMERALS = 10
SEPARATED_NUMBER = r"^[+-]?\d+([., ']\d{3})*([.,]\d+)?$"
PHRASE_WORDS = 2
SENTENCE_WORDS = 6
MANY_SENTENCES = 100


def lookalike(name: str, values: Values, kind: Kind) -> str | None:
    """A warning for a category or a number that looks like a time, a list, a text, a number or an id.

    >>> import pyarrow as pa
    >>> lookalike("row", pa.array(range(100)), "numeric")
    "Column 'row' is numeric, but looks like an id, with values such as '0'. If it is one, set `columns.ignore: [row]`."
    """
    sample = Sample(values)
    if sample.is_empty or not (KINDS[kind].holds_numbers or KINDS[kind].has_categories):
        return None
    odd_cell = None
    if _looks_like_time(sample, kind):
        what, key = "a time", "time"
    elif KINDS[kind].has_categories and KINDS["vector"].recognises(sample):
        what, key = "a vector", "vector"
    elif KINDS[kind].has_categories and KINDS["tags"].recognises(sample):
        what, key = "a list of tags", "tags"
    elif KINDS[kind].has_categories and (odd_cell := _odd_among_numbers(name, sample)):
        what, key = "a number", "numeric"
    elif KINDS[kind].has_categories and _looks_like_text(sample):
        what, key = "a text", "text"
    elif looks_like_id(name, sample, kind):
        what, key = "an id", "ignore"
    else:
        return None
    evidence = odd_cell or f"with values such as {quoted(sample.present)}"
    line = f"columns.{key}: [{name if name.isidentifier() else repr(name)}]"
    return f"Column {name!r} is {kind}, but looks like {what}, {evidence}. If it is one, set `{line}`."


def looks_like_id(name: str, sample: Sample, kind: Kind) -> bool:
    """Whether the column seems to name its rows, and so to tell nothing of other rows."""
    if KINDS[kind].holds_numbers:
        numbers = sample.finite_numbers
        if not len(numbers) or (numbers % 1).any():
            return False
        rows = len(numbers)
        distinct = len(np.unique(numbers))
        span = np.ptp(numbers) + 1
        is_serial = distinct == rows and (span == rows or rows**2 / (2 * span) > CHANCE_REPEATS)
    else:
        rows = len(sample.present)
        distinct = len(sample.distinct)
        is_serial = distinct > ID_DISTINCT * rows
    is_named = ID_NAME.search(name) is not None and distinct > NAMED_ID_DISTINCT * rows
    return is_named or (is_serial and rows > FEW_VALUES)


def _looks_like_time(sample: Sample, kind: Kind) -> bool:
    """Dates in any clear spelling, or numbers that all mean a time in these decades."""
    if not (KINDS[kind].holds_numbers or sample.mostly_numbers):
        texts = sample.distinct[:TESTED_TIMES]
        has_digits = sample.starts_with(*string.digits, *"ADFJMNOSTW")  # or a month's or a weekday's name
        if not has_digits or share_matching(texts, NUMBER) > 1 - MOST:
            return False
        return len(as_seconds(texts)[1]) <= (1 - MOST) * len(texts)
    numbers = sample.finite_numbers[sample.finite_numbers != 0]
    if not len(numbers) or numbers.min() < 19_000_101:  # the smallest that can be a time, as YYYYMMDD
        return False
    seconds, _ = as_seconds(sample.distinct.filter(pc.not_equal(sample.distinct, "0"))[:TESTED_TIMES])
    first, last = RECENT_SECONDS
    are_dates = numbers.max() < 21_000_000 and (seconds % 86_400 == 0).all()
    return bool(are_dates or (len(seconds) > FEW_VALUES and ((first <= seconds) & (seconds < last)).all()))


def _odd_among_numbers(name: str, sample: Sample) -> str | None:
    """What kept a column of numerals from being numeric."""
    distinct = sample.distinct
    is_plain = pc.match_substring_regex(distinct, NUMBER)
    is_numeral = pc.or_(is_plain, pc.match_substring_regex(distinct, SEPARATED_NUMBER))
    numerals = distinct.filter(is_numeral)
    if len(numerals) < max(MANY_NUMERALS, MOST * len(distinct)) or ID_NAME.search(name):
        return None
    if len(words := distinct.filter(pc.invert(is_numeral))):
        return f"apart from cells such as {quoted(words)}, which would have to be empty"
    if len(separated := distinct.filter(pc.invert(is_plain))):
        return f"with values such as {quoted(separated)}"
    padded = distinct.filter(pc.match_substring_regex(distinct, PADDED))
    are_codes = len(pc.utf8_length(distinct).unique()) == 1 and share_matching(sample.present, PADDED) > RARELY_PADDED
    return f"apart from the leading zero of {quoted(padded)}" if len(padded) and not are_codes else None


def _looks_like_text(sample: Sample) -> bool:
    """What is inferred to be text, and also phrases that seldom repeat, and many sentences that often do."""
    distinct = len(sample.distinct)
    if distinct <= FEW_VALUES or sample.mostly_numbers:
        return False
    are_phrases = sample.mean_words >= PHRASE_WORDS and distinct > MOST * len(sample.present)
    are_sentences = sample.mean_words >= SENTENCE_WORDS and distinct > MANY_SENTENCES
    return are_phrases or are_sentences or KINDS["text"].recognises(sample)
