"""What the rows of one table of votes say: plain votes, scores, or hits."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.config.classes import ByClass, class_key
from labelmill.config.data import Data
from labelmill.config.inputs import Hits, Scoring, Thresholds, matches
from labelmill.config.spellings import Vocabulary, VoteValues
from labelmill.steps.ingest.spellings import THIRD_CLASS, Place, decode, describe, describe_classes
from labelmill_serving import InputError
from labelmill_serving.columns import as_numbers, as_strings


class Cast(NamedTuple):
    """One source's votes on some rows."""

    labels: np.ndarray  # a class's position, or -1 for none
    soft: np.ndarray | None = None  # the probability of positive, or NaN for none
    by_position: bool = False  # whether any vote's class depends on the order of data.classes

    def take(self, places: np.ndarray) -> "Cast":
        return self._replace(labels=self.labels[places], soft=None if self.soft is None else self.soft[places])

    @classmethod
    def joined(cls, casts: list["Cast"]) -> "Cast":
        """The votes of several, end to end."""
        labels = np.concatenate([cast.labels for cast in casts])
        by_position = any(cast.by_position for cast in casts)
        if all(cast.soft is None for cast in casts):
            return cls(labels, None, by_position)
        soft = [np.full(len(cast.labels), np.nan, np.float32) if cast.soft is None else cast.soft for cast in casts]
        return cls(labels, np.concatenate(soft), by_position)


def read_spelled(cells: pa.ChunkedArray, vocabulary: Vocabulary, advice: str, place: Place) -> Cast:
    labels, by_position = decode(cells, vocabulary, place, "vote", advice)
    return Cast(labels, by_position=by_position)


def advice_on_votes(values: VoteValues, data: Data) -> str:
    """For a cell that is no vote's spelling."""
    others = "Declare other spellings in data.vote_values, or a model's scores under its table's `scores`."
    if not data.classes:
        abstain = "/".join(["empty", *values.abstain])
        return f"Expected {describe(values)}, and {abstain} for no vote. {others} {THIRD_CLASS}"
    meanings = values.vocabulary(data.classes, data.renamed).meanings
    abstain = "/".join(["empty", *(text for text, label in meanings.items() if text and label < 0)])
    return (
        f"Expected {describe_classes(data.classes, meanings)}, and {abstain} for no vote. "
        f"If it is a further class, add it at the end of data.classes. {others}"
    )


def read_scores(cells: pa.ChunkedArray, scoring: Scoring, classes: list[str], place: Place) -> Cast:
    scores = _scores(cells, place)
    if isinstance(scoring, Thresholds):
        return Cast(_past_thresholds(scores, scoring, classes), by_position=names_a_side(scoring, classes))
    if len(outside := np.flatnonzero((scores < 0) | (scores > 1))):
        raise InputError(
            f"{place(outside[0])}: a soft vote is from 0 to 1, got {scores[outside[0]]:g}. "
            "Leave a cell empty for no vote, and give thresholds for scores on another scale."
        )
    labels = _past_thresholds(scores, Thresholds(positive=0.5, negative=0.5), [])
    return Cast(labels, scores.astype(np.float32), by_position=True)


def names_a_side(section: ByClass, classes: list[str]) -> bool:
    """Whether it says positive or negative, where it could have named the class."""
    return not set(map(class_key, section.declared())) <= set(map(class_key, classes))


def class_of_rule(name: str, hits: Hits, classes: list[str], where: str) -> int | None:
    """Its position, -1 if it is to be ignored, or None if nothing matches it. A rule's own name outranks a pattern.

    >>> hits = Hits(positive=["fraud_*"], negative=["fraud_cleared"])
    >>> [class_of_rule(name, hits, [], "") for name in ("fraud_ip", "fraud_cleared", "other")]
    [1, 0, None]
    """
    found = [(pattern, -1) for pattern in hits.ignore if matches(name, pattern)]
    for key, patterns in reversed(hits.declared().items()):
        found += [(pattern, hits.place(key, classes)) for pattern in patterns if matches(name, pattern)]
    exact = [(pattern, label) for pattern, label in found if pattern.casefold() == name.casefold()]
    narrower = [(pattern, label) for pattern, label in found if pattern != "*"]
    by_label = {label: pattern for pattern, label in exact or narrower or found}
    if len(by_label) > 1:
        both = " and ".join(map(repr, by_label.values()))
        raise InputError(f"{where}: the rule {name!r} matches {both} in hits. List it by its name under one.")
    return next(iter(by_label), None)


def _scores(cells: pa.ChunkedArray, place: Place) -> np.ndarray:
    scores, words = as_numbers(cells)
    if len(words):
        shown = as_strings(cells)[words[0]].as_py()[:60]
        raise InputError(f"{place(words[0])}: expected a score, got {shown!r}. Write a number, or nothing for no vote.")
    return scores


def _past_thresholds(scores: np.ndarray, thresholds: Thresholds, classes: list[str]) -> np.ndarray:
    """The higher of two thresholds takes the high scores. So does one alone, unless it is `negative`.

    >>> _past_thresholds(np.array([0.1, 0.5, 0.8, np.nan]), Thresholds(negative=0.2, positive=0.8), []).tolist()
    [0, -1, 1, -1]
    """
    limits = thresholds.declared()
    keys = sorted(limits, key=lambda key: (limits[key], thresholds.place(key, classes)))
    labels = np.full(len(scores), -1, np.int8)
    if len(keys) == 2 or keys == ["negative"]:
        labels[scores <= limits[keys[0]]] = thresholds.place(keys[0], classes)
    if keys != ["negative"]:
        labels[scores >= limits[keys[-1]]] = thresholds.place(keys[-1], classes)
    return labels
