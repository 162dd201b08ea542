"""Other spellings of a declared column's categories. A code may be saved as 5 on one day and as 5.0 on the next."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+)?|(0)E-\d+", re.ASCII)
_TRAILING_ZEROS = re.compile(r"(-?\d+\.\d*[1-9])0+", re.ASCII)


def respelled_between_days(values: np.ndarray, days: np.ndarray) -> dict[str, str]:
    """The spellings that stand for a commoner one. Two that occur on one day are two categories.

    >>> respelled_between_days(np.array(["5", "5", "5.0", "1", "1.0"], object), np.array([0, 0, 1, 1, 1]))
    {'5.0': '5'}
    """
    days_of = defaultdict(set)
    for value, day in set(zip(values.tolist(), days.tolist(), strict=True)):
        days_of[value].add(day)
    counts = Counter(values.tolist())
    commonest: dict[str, str] = {}
    respelled = {}
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        if plain := _plain(value):
            usual = commonest.setdefault(plain, value)
            if days_of[value].isdisjoint(days_of[usual]):
                respelled[value] = usual
    return respelled


def likely_spellings(known: list[str], taken: Collection[str]) -> dict[str, str]:
    """How another format would write each known category, unless that spelling is `taken` by one of its own.

    >>> likely_spellings(["5", "1.10", "NA"], taken={"5", "1.10", "NA", "5.00"})
    {'5.0': '5', '1.1': '1.10'}
    """
    spellings: dict[str, str] = {}
    for value in known:
        for other in _spellings_of(value):
            if other not in taken:
                spellings.setdefault(other, value)
    return spellings


def _plain(value: str) -> str | None:
    """A whole number or a boolean in its plainest spelling."""
    if value.lower() in ("true", "false"):
        return value.lower()
    whole = _WHOLE.fullmatch(value)
    return (whole[1] or whole[2]) if whole else None


def _spellings_of(value: str) -> list[str]:
    if plain := _plain(value):
        return [plain, plain.title(), plain.upper()] if plain.isalpha() else [plain, f"{plain}.0", f"{plain}.00"]
    shorter = _TRAILING_ZEROS.fullmatch(value)
    return [shorter[1]] if shorter else []
