"""What class each row probably has, as far as the votes, the tuning gold and the classes' names tell.

Those label some rows, the seeds. A logistic regression on the rows' topics (latent semantic analysis) carries the
labels to the others, with a few rounds of self-training. How often rules vote for a class says how broad they are, and
not how common it is, so every class counts alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from labelmill.metrics.majority import vote_counts
from labelmill.rules.forms import fold
from labelmill.rules.suggesting.candidates import Candidates
from labelmill.rules.suggesting.sample import Sample

TOPICS = 100
OWN_SHARE = 0.95  # a condition belongs to a rule that casts one vote on this share of its rows
NAME_WEIGHT = 0.5  # of a class's name in a text, against a vote
GOLD_WEIGHT = 3.0
FEW_ROWS = 20  # added to a class's size, so that a handful of seeds does not count as much as thousands
FEWEST_SEEDS = 3
INVERSE_PENALTY = 3.0
ROUNDS = 2
SELF_TRAINED_WEIGHT = 2.0  # of all the rows that the model labels, against all the seeds
SEED_SHARE = 0.9  # of a seed's belief; the rest is the model's
MIN_SIGNAL = 3.0  # standard errors


@dataclass(frozen=True, kw_only=True)
class Beliefs:
    by_row: np.ndarray  # (rows, classes): where a row adds up to less than 1, the rest is on no class in particular
    topics: np.ndarray  # (rows, topics), of unit length
    unseeded: list[int]  # the classes with next to no votes or gold
    is_guesswork: bool  # whether the topics fail to predict the seeds that they were not fitted on


def form_beliefs(candidates: Candidates, sample: Sample, classes: Sequence[str]) -> Beliefs:
    """`classes` has an empty name for a class that the user did not name."""
    counts = vote_counts(sample.votes, len(classes)).astype(float)
    topics = _topics(candidates, sample.votes)
    labelled = np.flatnonzero(sample.gold >= 0)
    gold = np.eye(len(classes))[sample.gold[labelled]]
    unseeded = np.flatnonzero((counts > 0).sum(axis=0) + gold.sum(axis=0) < FEWEST_SEEDS)

    counts += NAME_WEIGHT * _has_name(candidates, classes)
    seeds = normalize(counts / np.sqrt(counts.sum(axis=0) + FEW_ROWS), "l1")
    seeds[labelled] = gold
    is_seed = seeds.any(axis=1)
    targets = seeds * np.where(sample.gold >= 0, GOLD_WEIGHT, 1)[:, None]
    is_guesswork = not _is_learnable(topics, targets)
    predicted = _self_train(topics, _with_unseeded(targets, unseeded), is_seed)[:, : len(classes)]
    by_row = np.where(is_seed[:, None], SEED_SHARE * seeds + (1 - SEED_SHARE) * predicted, predicted)
    return Beliefs(by_row=by_row, topics=topics, unseeded=unseeded.tolist(), is_guesswork=is_guesswork)


def is_name_of(term: str, name: str) -> bool:
    """Whether a folded term is a class's name, with or without a plural's s.

    >>> [is_name_of(*pair) for pair in [("bug", "Bugs"), ("sport", "Sports"), ("new", "news"), ("no go", "no_go")]]
    [False, True, False, True]
    """
    return term in _spellings(name)


def _spellings(name: str) -> set[str]:
    words = " ".join(fold(name).replace("_", " ").replace("-", " ").split())
    if len(words) < 2 or words in ("yes", "no", "true", "false", "other", "none") or not words[0].isalpha():
        return set()  # such a name says nothing of the rows that contain it
    return {words, words + "s", words.removesuffix("s") if len(words) > 4 else words}


def _has_name(candidates: Candidates, classes: Sequence[str]) -> np.ndarray:
    """(rows, classes): whether a text of the row has the class's name in it."""
    positions = {spelling: position for position, name in enumerate(classes) for spelling in _spellings(name)}
    named = np.zeros((candidates.holds.shape[0], len(classes)), bool)
    for place, condition in enumerate(candidates.conditions):
        if condition.term in positions:
            named[candidates.rows(place), positions[condition.term]] = True
    return named


def _topics(candidates: Candidates, votes: np.ndarray) -> np.ndarray:
    """The rules' own conditions are left out, or the model would learn those and nothing of what goes with them."""
    kept = np.ones(len(candidates.conditions), bool)
    for cast in votes.T:
        if len(np.unique(cast[cast >= 0])) == 1:
            kept &= candidates.total(cast >= 0) < OWN_SHARE * candidates.sizes
    if not kept.any():
        return np.zeros((len(votes), 1))
    weighted = TfidfTransformer().fit_transform(candidates.holds[:, kept].tocsr())
    left, strengths, _ = randomized_svd(weighted, min(TOPICS, *weighted.shape), n_iter=3, random_state=0)
    topics = left * strengths
    return normalize(topics - topics.mean(axis=0))


def _with_unseeded(targets: np.ndarray, unseeded: np.ndarray) -> np.ndarray:
    """The rows of a class that has no rules are among those with no label.

    Those rows seed that class if it is the only one. If there are several, they seed a further class, "none of these".
    """
    unlabelled = ~targets.any(axis=1)
    if not len(unseeded) or not unlabelled.any():
        return targets
    if len(unseeded) > 1:
        return np.column_stack([targets, unlabelled])
    targets = targets.copy()
    targets[unlabelled, unseeded[0]] = 3 * (targets[:, unseeded[0]].sum() + FEW_ROWS) / unlabelled.sum()
    return targets


def _self_train(topics: np.ndarray, targets: np.ndarray, is_seed: np.ndarray) -> np.ndarray:
    predicted = _fit(topics, _balanced(targets), is_seed.sum())
    for _ in range(ROUNDS):
        confident = np.zeros_like(targets)
        winners = np.where(is_seed, -1, predicted.argmax(axis=1))
        for position in np.unique(winners[winners >= 0]):
            won = winners == position
            confident[:, position] = won & (predicted[:, position] >= np.median(predicted[won, position]))
        predicted = _fit(topics, _balanced(targets) + SELF_TRAINED_WEIGHT * _balanced(confident), is_seed.sum())
    return predicted


def _is_learnable(topics: np.ndarray, targets: np.ndarray) -> bool:
    """Whether a model of half the seeds ranks the other half's classes above chance."""
    seeded = np.random.default_rng(0).permutation(np.flatnonzero(targets.any(axis=1)))
    if len(np.unique(targets[seeded].argmax(axis=1))) < 2:  # then the contrast is with the other rows
        targets = np.column_stack([targets, ~targets.any(axis=1)])
        seeded = np.random.default_rng(0).permutation(len(targets))
    fitted_on, held_out = np.array_split(seeded, 2)
    if len(held_out) < FEWEST_SEEDS:
        return False
    weights = np.zeros_like(targets)
    weights[fitted_on] = targets[fitted_on]
    predicted = _fit(topics, _balanced(weights), len(fitted_on))[held_out]
    products = ((predicted - predicted.mean(axis=0)) * (targets[held_out] - targets[held_out].mean(axis=0))).sum(axis=1)
    return bool(products.mean() > MIN_SIGNAL * products.std() / np.sqrt(len(products)) + 1e-9)


def _balanced(targets: np.ndarray) -> np.ndarray:
    return targets / (targets.sum(axis=0) + FEW_ROWS)


def _fit(topics: np.ndarray, weights: np.ndarray, worth: int) -> np.ndarray:
    """Every row's probabilities. `weights` is (rows, classes), and is worth `worth` rows against the penalty."""
    rows, labels = np.nonzero(weights)
    probabilities = np.zeros_like(weights)
    if worth and len(np.unique(labels)) > 1:
        model = LogisticRegression(C=INVERSE_PENALTY, tol=2e-3, max_iter=300)
        model.fit(topics[rows], labels, weights[rows, labels] * worth / weights.sum())
        probabilities[:, model.classes_] = model.predict_proba(topics)
    return probabilities
