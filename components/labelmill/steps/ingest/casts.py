"""What the rows of one table of votes say: plain votes, scores, or hits."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.config.inputs import Hits, Scoring, Thresholds, matches
from labelmill.config.spellings import VoteValues
from labelmill.steps.ingest.spellings import Place, decode, describe, meanings_of
from labelmill_serving import InputError
from labelmill_serving.columns import as_numbers, as_strings


class Cast(NamedTuple):
    """One source's votes on some rows."""

    labels: np.ndarray  # 1, 0, or -1 for none
    soft: np.ndarray | None = None  # the probability of positive, or NaN for none

    def take(self, places: np.ndarray) -> "Cast":
        return Cast(self.labels[places], None if self.soft is None else self.soft[places])


def read_cast(
    cells: pa.ChunkedArray, scoring: Scoring | None, values: VoteValues, place: Place, classes: list[str]
) -> Cast:
    if scoring is None:
        advice = (
            f"Expected {describe(values)}, and {'/'.join(['empty', *values.abstain])} for no vote. "
            "Declare other spellings in data.vote_values, or a model's scores under its table's `scores`."
        )
        return Cast(decode(cells, meanings_of(values, classes), place, "vote", advice))
    scores = _scores(cells, place)
    if isinstance(scoring, Thresholds):
        return Cast(_past_thresholds(scores, scoring))
    if len(outside := np.flatnonzero((scores < 0) | (scores > 1))):
        raise InputError(
            f"{place(outside[0])}: a soft vote is from 0 to 1, got {scores[outside[0]]:g}. "
            "Leave a cell empty for no vote, and give thresholds for scores on another scale."
        )
    return Cast(_past_thresholds(scores, Thresholds(positive=0.5, negative=0.5)), scores.astype(np.float32))


def class_of_rule(name: str, hits: Hits, where: str) -> int | None:
    """1, 0, -1 if it is to be ignored, or None if nothing matches it. A rule's own name outranks a pattern.

    >>> hits = Hits(positive=["fraud_*"], negative=["fraud_cleared"])
    >>> [class_of_rule(name, hits, "") for name in ("fraud_ip", "fraud_cleared", "other")]
    [1, 0, None]
    """
    lists = {1: hits.positive, 0: hits.negative, -1: hits.ignore}
    found = [(pattern, label) for label, patterns in lists.items() for pattern in patterns if matches(name, pattern)]
    exact = [(pattern, label) for pattern, label in found if pattern.casefold() == name.casefold()]
    narrower = [(pattern, label) for pattern, label in found if pattern != "*"]
    by_label = {label: pattern for pattern, label in exact or narrower or found}
    if len(by_label) > 1:
        patterns = " and ".join(map(repr, by_label.values()))
        raise InputError(f"{where}: the rule {name!r} matches {patterns} in hits. List it by its name under one.")
    return next(iter(by_label), None)


def _scores(cells: pa.ChunkedArray, place: Place) -> np.ndarray:
    scores, words = as_numbers(cells)
    if len(words):
        shown = as_strings(cells)[words[0]].as_py()[:60]
        raise InputError(f"{place(words[0])}: expected a score, got {shown!r}. Write a number, or nothing for no vote.")
    return scores


def _past_thresholds(scores: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """High scores are positive, unless the positive threshold is the lower of two.

    >>> _past_thresholds(np.array([0.1, 0.5, 0.8, np.nan]), Thresholds(negative=0.2, positive=0.8)).tolist()
    [0, -1, 1, -1]
    """
    positive = np.nan if thresholds.positive is None else thresholds.positive
    negative = np.nan if thresholds.negative is None else thresholds.negative
    sign = -1 if positive < negative else 1
    return np.select([sign * scores >= sign * positive, sign * scores <= sign * negative], [1, 0], -1).astype(np.int8)
