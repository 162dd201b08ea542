"""What callers get for a model's scores. `predict` and the server's routes all give these names."""

from collections.abc import Sequence

import numpy as np

from labelmill_serving.threshold import Threshold

SCORE = "score"
LABEL = "label"
FLAG = "flag"
PERCENTILE = "percentile"


def output_names(classes: Sequence[str], threshold: Threshold | None = None) -> list[str]:
    """
    >>> output_names([]), output_names(["ham", "spam"]), output_names(["a", "b", "c"])
    (['score'], ['score', 'label'], ['score', 'label', 'score_a', 'score_b', 'score_c'])
    """
    names = [SCORE, *([LABEL] if classes else []), *class_score_names(classes)]
    if threshold:
        names += [PERCENTILE] if threshold.value is None else [FLAG, PERCENTILE]
    return names


def class_score_names(classes: Sequence[str]) -> list[str]:
    return [f"{SCORE}_{name}" for name in classes] if len(classes) > 2 else []


def outputs(scores: np.ndarray, classes: Sequence[str], threshold: Threshold | None = None) -> dict[str, np.ndarray]:
    """An array of shape (rows,) for each of `output_names`.

    >>> found = outputs(np.array([[0.2, 0.7, 0.1]]), ["a", "b", "c"])
    >>> found["label"].tolist(), found["score"].tolist(), found["score_a"].tolist()
    (['b'], [0.7], [0.2])
    >>> {name: values.tolist() for name, values in outputs(np.array([0.2, 0.9]), ["ham", "spam"]).items()}
    {'score': [0.2, 0.9], 'label': ['ham', 'spam']}
    """
    found = {SCORE: label_score(scores)}
    if classes:
        found[LABEL] = np.array(classes, object)[likeliest(scores)]
    if scores.ndim == 2:
        found |= zip(class_score_names(classes), np.ascontiguousarray(scores.T), strict=True)
    if threshold:
        ranked = ranking_score(scores, threshold.position)
        if threshold.value is not None:
            found[FLAG] = ranked >= np.float64(threshold.value)
        found[PERCENTILE] = threshold.percentile(ranked)
    return found


def ranking_score(scores: np.ndarray, position: int | None) -> np.ndarray:
    """What a threshold cuts: the score of the class at `position`, or else `score`."""
    return label_score(scores) if position is None else by_class(scores)[:, position]


def likeliest(scores: np.ndarray) -> np.ndarray:
    """The position of each row's label."""
    return (scores > 0.5).astype(np.int8) if scores.ndim == 1 else scores.argmax(axis=1)


def label_score(scores: np.ndarray) -> np.ndarray:
    """One score for each row: the positive class's or, with more than two classes, the label's."""
    return scores if scores.ndim == 1 else scores.max(axis=1)


def by_class(scores: np.ndarray) -> np.ndarray:
    """Scores as (rows, classes), for two classes too."""
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
