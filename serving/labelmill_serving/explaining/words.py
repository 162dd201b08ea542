"""Each word's effect: how far the log-odds fall when it is taken out of its text."""

from collections.abc import Collection, Sequence

import numpy as np

from labelmill_serving.columns import Column
from labelmill_serving.explaining.shapley import Feeds, LogOdds

MAX_WORDS = 128  # that are taken out one at a time
GROUPS = 64


def word_effects(log_odds: LogOdds, row: Feeds, column: Column) -> dict[str, float]:
    """A long text first loses runs of words, and only the words of the runs that matter most are weighed."""
    value = row[column.input][0]
    words = column.type.words(value)
    if not words:
        return {}

    def effects(removals: Sequence[Collection[str]]) -> np.ndarray:
        values = np.array([value, *column.type.without(value, removals)], object)
        rows = {name: np.repeat(fed, len(values), axis=0) for name, fed in row.items()}
        found = log_odds(rows | {column.input: values})
        return found[0] - found[1:]

    if len(words) > MAX_WORDS:
        groups = np.array_split(np.array(words, object), GROUPS)
        by_effect = np.argsort(-np.abs(effects([set(group) for group in groups])), kind="stable")
        words = [word for place in by_effect for word in groups[place]][:MAX_WORDS]
    return dict(zip(words, effects([{word} for word in words]).tolist(), strict=True))
