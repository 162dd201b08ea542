"""Categorical columns: frequent values are one-hot, and the others are tokens in the bag."""

import functools
from collections import Counter
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.dates import readings
from labelmill_serving.columns.graph import Block, Encoding, floats, ints
from labelmill_serving.columns.kind import StringKind, within_limit
from labelmill_serving.columns.printing import Values, as_strings, json_string
from labelmill_serving.columns.sample import FEW_VALUES, SAMPLE_ROWS, Sample
from labelmill_serving.columns.spellings import likely_spellings, respelled_between_days
from labelmill_serving.columns.values import category, map_distinct

ONE_HOT_BUDGET = 600  # over all the columns
MAX_ONE_HOT = 48
MIN_TOKEN_ROWS = 5
TOKEN_WEIGHT = 0.3
MANY_VALUES = 1000
SLASHED_DATE = r"^\d\d?/\d\d?/\d{4}"
WITH_UNIT = r"^(?:[$€£¥] ?[+-]?\d[\d,.]*|[+-]?\d[\d,.]* ?(?:[%$€£¥]|\pL{1,4}))$"
CACHED_LENGTH = 100
CACHED_VALUES = 65_536


class Categorical(StringKind):
    """A category that was inferred, so that its numbers, dates and missing values are too."""

    name = "categorical"
    plural = "categories"
    json_types = frozenset({str, int, float, bool, type(None)})
    json_expected = "a string, a number, a boolean or null"
    has_categories = True

    def __init__(self) -> None:
        self._cached_category = functools.lru_cache(CACHED_VALUES, typed=True)(self.category_of)

    @staticmethod
    def category_of(value: object) -> str:
        """A file's or a request's value, as the model sees it."""
        return normalize("NFC", category(value))

    def variant(self, declared: bool = False, width: int | None = None) -> "Categorical":
        return AS_WRITTEN if declared else self

    def recognises(self, sample: Sample) -> bool:
        """It is what remains when no other kind recognises a column."""
        return False

    def doubt(self, values: Values) -> str | None:
        distinct = self.spell(as_strings(values[:SAMPLE_ROWS]).unique()).unique()
        for text in distinct.filter(pc.match_substring_regex(distinct, SLASHED_DATE)).to_pylist():
            if len(readings(text)) > 1:
                advice = "Write dates as YYYY-MM-DD."
                return f"{text!r} could have the day or the month first, so it is kept as typed. {advice}"
        amounts = distinct.filter(pc.match_substring_regex(distinct, WITH_UNIT))
        if len(amounts) > max(FEW_VALUES, 0.8 * len(distinct)):
            example = amounts[0].as_py()[:60]
            return f"values such as {example!r} are read as categories. If they are amounts, drop the unit."
        return None

    def spell(self, values: Values) -> pa.Array:
        return map_distinct(self.category_of, as_strings(values), pa.large_string())

    def clean_json(self, values: list[Any]) -> list[Any]:
        cached_category = self._cached_category
        return [
            self.category_of(within_limit(value))
            if type(value) is str and len(value) > CACHED_LENGTH
            else cached_category(value)
            for value in values
        ]

    def takes_share_of_bag(self, fed: np.ndarray) -> bool:
        return len(set(fed)) > MANY_VALUES

    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        """A missing value is a category of its own if training saw it. An unseen value is all zeros."""
        graph = encoding.graph
        width = int(np.clip(ONE_HOT_BUDGET // len(columns), 4, MAX_ONE_HOT))
        codes = []
        column_of_flag: list[int] = []
        code_of_flag: list[int] = []
        for position, (name, values) in enumerate(columns.items()):
            as_written = name in encoding.as_written
            spellings = respelled_between_days(values, encoding.days) if as_written else {}
            counts: Counter[str] = Counter()
            for value, count in Counter(values.tolist()).items():
                counts[spellings.get(value, value)] += count
            commonest = sorted(counts, key=lambda value: (-counts[value], value))
            frequent = commonest[:width]
            rest = commonest[width : width + encoding.tokens_per_column]
            rare = [value for value in rest if counts[value] >= MIN_TOKEN_ROWS]
            encoding.categories[name] = frequent + rare
            if as_written:
                known = {*frequent, *rare}
                spellings = likely_spellings(frequent + rare, taken=counts) | spellings
                encoding.spellings[name] = [other for other, value in spellings.items() if value in known]

            graph.input(name, self.dtype)
            codes.append(graph.lookup(name, _codes(frequent, 1, spellings)))
            column_of_flag += [position] * len(frequent)
            code_of_flag += range(1, len(frequent) + 1)
            if rare:
                _add_tokens(name, rare, spellings, encoding)
        repeated = graph.op("Gather", graph.side_by_side(codes), ints(*column_of_flag), axis=1)
        flags = graph.op("Equal", repeated, ints(*code_of_flag))
        encoding.dense.append(Block(graph.cast(flags, np.float32), len(column_of_flag)))


class DeclaredCategorical(Categorical):
    """A category that the config names. Only null and the empty string are missing, and nothing is respelled."""

    @staticmethod
    def category_of(value: object) -> str:
        return normalize("NFC", json_string(value) or "").strip()


AS_WRITTEN = DeclaredCategorical()


def _codes(values: list[str], first: int, spellings: dict[str, str]) -> dict[str, int]:
    """The values numbered from `first`. Another spelling of one has its number too."""
    codes = {value: code for code, value in enumerate(values, first)}
    return codes | {other: codes[value] for other, value in spellings.items() if value in codes}


def _add_tokens(name: str, values: list[str], spellings: dict[str, str], encoding: Encoding) -> None:
    graph = encoding.graph
    found = graph.lookup(name, _codes(values, encoding.vocabulary, spellings))
    tokens = graph.op("Unsqueeze", found, ints(1))
    present = graph.cast(graph.op("Greater", tokens, ints(0)), np.float32)
    encoding.add_to_bag(tokens, graph.op("Mul", present, floats(TOKEN_WEIGHT)), len(values))
