"""Categorical columns: frequent values are one-hot, and the others are tokens in the bag."""

import functools
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.dates import readings
from labelmill_serving.columns.graph import Block, Encoding, floats, ints
from labelmill_serving.columns.kind import StringKind, within_limit
from labelmill_serving.columns.sample import FEW_VALUES, SAMPLE_ROWS, Sample
from labelmill_serving.columns.values import Values, as_categories, category

ONE_HOT_BUDGET = 600  # over all the columns
MAX_ONE_HOT = 48
MIN_TOKEN_ROWS = 5
TOKEN_WEIGHT = 0.3
MANY_VALUES = 1000
SLASHED_DATE = r"^\d\d?/\d\d?/\d{4}"
WITH_UNIT = r"^(?:[$€£¥] ?[+-]?\d[\d,.]*|[+-]?\d[\d,.]* ?(?:[%$€£¥]|\pL{1,4}))$"
CACHED_LENGTH = 100

_cached_category = functools.lru_cache(65_536, typed=True)(category)


class Categorical(StringKind):
    name = "categorical"
    plural = "categories"
    json_types = frozenset({str, int, float, bool, type(None)})
    json_expected = "a string, a number, a boolean or null"
    has_categories = True

    def recognises(self, sample: Sample) -> bool:
        """It is what remains when no other kind recognises a column."""
        return False

    def doubt(self, values: Values) -> str | None:
        distinct = self.spell(values[:SAMPLE_ROWS]).unique()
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
        return as_categories(values)

    def clean_json(self, values: list[Any]) -> list[Any]:
        return [
            category(within_limit(value))
            if type(value) is str and len(value) > CACHED_LENGTH
            else _cached_category(value)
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
            counts = sorted(Counter(values.tolist()).items(), key=lambda pair: (-pair[1], pair[0]))
            frequent = [value for value, _ in counts[:width]]
            rest = counts[width : width + encoding.tokens_per_column]
            rare = [value for value, count in rest if count >= MIN_TOKEN_ROWS]
            encoding.categories[name] = frequent + rare

            graph.input(name, self.dtype)
            codes.append(graph.lookup(name, {value: code for code, value in enumerate(frequent, 1)}))
            column_of_flag += [position] * len(frequent)
            code_of_flag += range(1, len(frequent) + 1)
            if rare:
                _add_tokens(name, rare, encoding)
        repeated = graph.op("Gather", graph.side_by_side(codes), ints(*column_of_flag), axis=1)
        flags = graph.op("Equal", repeated, ints(*code_of_flag))
        encoding.dense.append(Block(graph.cast(flags, np.float32), len(column_of_flag)))


def _add_tokens(name: str, values: list[str], encoding: Encoding) -> None:
    graph = encoding.graph
    found = graph.lookup(name, {value: token for token, value in enumerate(values, encoding.vocabulary)})
    tokens = graph.op("Unsqueeze", found, ints(1))
    present = graph.cast(graph.op("Greater", tokens, ints(0)), np.float32)
    encoding.add_to_bag(tokens, graph.op("Mul", present, floats(TOKEN_WEIGHT)), len(values))
