"""Guesses how votes are spelled: which word is the positive class, which the negative, and which is no vote."""

import re
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from labelmill.config.classes import MAX_CLASSES, class_key, spelling
from labelmill.config.spellings import VoteValues
from labelmill.steps.ingest.spellings import meaning_of
from labelmill_serving.columns import NUMBER, as_strings

USUAL = VoteValues().vocabulary().meanings
ABSTAIN = re.compile(r"-1(\.0)?|abstain(ed)?|skip(ped)?|unsure|not.sure|unknown|unclear|undecided|can(no|')?t.\w+|\?")
NEGATIVE = re.compile(r"(not|non|no)[ _-].*|neg(ative)?|ham|none|ok(ay)?|normal|clean|benign|safe|legit\w*|other|-")
POSITIVE = re.compile(r"pos(itive)?|spam|fraud\w*|toxic|offensive|abusive|relevant|malicious|\+")
FLAG = re.compile(r"[ynxtf]|yes|no|true|false|on|off")
MAX_SPELLINGS = 3 * MAX_CLASSES
LONGEST_NAME = 80

Values = dict[str, list[str]]  # as `vote_values` in the config


def count_written(columns: Iterable[pa.ChunkedArray]) -> Counter[str]:
    """Counting stops once there are far too many spellings for votes."""
    counts: Counter[str] = Counter()
    for column in columns:
        texts, numbers = as_strings(column).value_counts().flatten()
        counts.update(dict(zip(texts[:MAX_SPELLINGS].to_pylist(), numbers[:MAX_SPELLINGS].to_pylist(), strict=True)))
        if len(counts) >= MAX_SPELLINGS:
            break
    return counts


def count_spellings(columns: Iterable[pa.ChunkedArray]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in count_written(columns).items():
        counts[spelling(text)] += count
    return counts


def is_class(text: str) -> bool:
    """Whether a spelling is neither a missing value nor a way to give no vote."""
    return meaning_of(text, {"": -1, "-1": -1}) is None and not ABSTAIN.fullmatch(text)


def could_be_class(key: str) -> bool:
    """A short name, or a number that could be a position or a code."""
    if re.fullmatch(NUMBER, key):
        return key.isdecimal() and len(key) <= 3
    return len(key) <= LONGEST_NAME


def could_be_labels(counts: Counter[str]) -> bool:
    names = set(map(class_key, class_names(counts)))
    return len(names) <= 2 or (len(names) <= MAX_CLASSES and all(map(could_be_class, names)))


def is_flag(text: str) -> bool:
    return bool(FLAG.fullmatch(text))


def are_usual(counts: Counter[str]) -> bool:
    return all(meaning_of(text, USUAL) is not None for text in counts)


def class_names(counts: Counter[str]) -> list[str]:
    """The spellings that are not a way to give no vote, commonest first.

    "none" and "-" are missing values beside two classes, and a class beside one.

    >>> class_names(Counter({"spam": 3, "ham": 5, "": 9, "skip": 1})), class_names(Counter({"toxic": 1, "none": 4}))
    (['ham', 'spam'], ['none', 'toxic'])
    """
    words = [text for text, _ in counts.most_common() if text and not ABSTAIN.fullmatch(text)]
    present = [text for text in words if meaning_of(text, {"": -1}) is None]
    return present if len(present) != 1 else [text for text in words if text in present or NEGATIVE.fullmatch(text)]


def guess_values(counts: Counter[str]) -> Values:
    """For one or two classes. Where their names do not tell, the rarer one is positive.

    >>> guess_values(Counter({"cat": 5, "dog": 3, "skip": 1}))
    {'positive': ['dog'], 'negative': ['cat'], 'abstain': ['skip']}
    >>> guess_values(Counter({"urgent": 5, "not urgent": 3}))["positive"]
    ['urgent']
    """
    names = class_names(counts)

    def leaning(name: str) -> tuple[bool, bool, int]:
        is_negation = any(other != name and name.endswith(other) for other in names)
        is_negative = is_negation or NEGATIVE.fullmatch(name) or meaning_of(name, USUAL) == 0
        is_positive = POSITIVE.fullmatch(name) or meaning_of(name, USUAL) == 1
        return not is_negative, bool(is_positive), -counts[name]

    ordered = sorted(names, key=leaning)
    abstain = sorted(text for text in counts if text not in names and meaning_of(text, {"": -1}) is None)
    return {"positive": ordered[-1:], "negative": ordered[:-1], "abstain": abstain}


def describe(values: Values) -> str:
    return " and ".join(f"{values[name][0]!r} is {name}" for name in ("positive", "negative") if values[name])
