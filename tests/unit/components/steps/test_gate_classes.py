"""The gate with more than two classes."""

import numpy as np
import pytest

from labelmill.config.schema import Gate
from labelmill.labels.queue import labels_to_settle
from labelmill.steps.gate.classes import is_enough_gold
from labelmill.steps.gate.decision import decide
from labelmill.steps.gate.evidence import Pair
from labelmill.store.classes import ClassMap
from labelmill.store.day import Tally
from labelmill.store.evaluation import Comparison, Evaluation, VoteEvidence
from labelmill.store.matching import Matching
from labelmill_serving.repository import Metadata
from labelmill_serving.repository.history import History
from synthetic import DAYS

NOW = ClassMap(names=["a", "b", "c", "d"])


def evaluation_of(**fields):
    passing = {"metric": "gold_auc", "auc": {"student": 0.9, "deployed": 0.8}, "difference": (0.05, 0.15)}
    same = {"candidate": "", "deployed_version": "1", "rows": 100, "positives": 30, "failures": {}}
    return Evaluation(classes=NOW.names, **same, **passing | fields)


def decision(**fields):
    metadata = Metadata.model_construct(date=DAYS[0], columns=[])
    return decide(evaluation_of(**fields), Gate(), History(deployments=["1"]), "2", metadata, metadata)


def on_votes(lead, half_width):
    figures = {"ours": 0.8 + lead, "theirs": 0.8, "low": lead - half_width, "high": lead + half_width}
    today = Comparison(on="today's votes", version="1", rows=500, positives=100, **figures)
    return VoteEvidence(today=today, fixed=[], changes=[], deployed_predates_change=False, correlation=None)


@pytest.mark.parametrize(
    ("counts", "enough"),
    [([10, 10, 0, 0], True), ([50, 30, 2, 1], True), ([500, 9, 9, 9], False), ([10, 10, *[3] * 7], False)],
)
def test_gold_is_enough_once_it_judges_most_of_itself(counts, enough):
    labels = np.repeat(np.arange(len(counts)), counts)
    names = list("abcdefghi")[: len(counts)]
    assert is_enough_gold(labels, np.arange(len(labels)), Matching(names, ClassMap(names=names))) == enough


def test_many_labels_of_one_id_count_once():
    labels = np.repeat([0, 1], 20)
    assert not is_enough_gold(labels, np.arange(40).clip(max=20), Matching(NOW.names, NOW))


def test_a_class_of_two_rows_does_not_move_a_comparison():
    labels = np.repeat([0, 1, 2, 3], [40, 40, 40, 2])
    theirs = np.random.default_rng(0).random((len(labels), 4))
    ours = theirs.copy()
    ours[:, 3] = labels == 3
    comparison = Pair("1", np.arange(len(labels)), ours, theirs, [0, 1, 2, 3]).compare(labels, "")
    assert (comparison.lead, comparison.low, comparison.high) == (0, 0, 0)


@pytest.mark.parametrize(
    ("lead", "half_width", "code"), [(-0.2, 0.05, "needs_review"), (-0.2, 0.25, "passed"), (-0.03, 0.01, "passed")]
)
def test_the_votes_watch_the_classes_that_gold_cannot_judge(lead, half_width, code):
    found = decision(unjudged=["d"], votes_on_unjudged=on_votes(lead, half_width))
    assert (found.code, "Not judged, with fewer than 10 gold labels: 'd'." in found.reason) == (code, True)


@pytest.mark.parametrize(
    ("then", "now", "code", "words"),
    [
        (["d", "c", "b", "a"], NOW.names, "passed", "in another order"),
        (["a", "b"], NOW.names, "passed", "'c', 'd' added. The models are compared on the 2"),
        (["a", "x", "y", "z"], NOW.names, "classes_changed", "`labelmill deploy 2`"),
        ([], NOW.names, "classes_changed", "'negative', 'positive' removed"),
        (["spam", "ham"], ["ham", "spam"], "passed", "`score` is now the other class's"),
    ],
)
def test_a_change_of_classes_is_named(then, now, code, words):
    found = decision(class_change=Matching(then, ClassMap(names=now)).change())
    assert (found.code, words in found.reason) == (code, True), found.reason


@pytest.mark.parametrize(
    ("then", "scores", "now", "expected"),
    [
        (["b", "a"], [0.9], ClassMap(names=["a", "b"]), [0.1]),
        ([], [0.9], ClassMap(names=["a", "b"], first_names=["a", "b"]), [0.9]),
        (["c", "a"], [0.9], ClassMap(names=["a", "b", "c"]), [[0.9, 0, 0.1]]),
        (["b", "x", "a"], [[0.3, 0.6, 0.1]], ClassMap(names=["a", "b"]), [0.75]),
        (["b", "x", "a"], [[0.3, 0.6, 0.1]], ClassMap(names=["a", "b"], renamed={"x": "b"}), [0.9]),
    ],
)
def test_scores_follow_their_names(then, scores, now, expected):
    np.testing.assert_allclose(Matching(then, now).scores(np.array(scores)), expected)


def test_a_review_asks_for_enough_labels_of_the_common_classes():
    def asked(counts):
        labels = Tally.of_counts(np.array(counts))
        return labels_to_settle(evaluation_of(metric="proxy_auc", labels=labels, votes=on_votes(0.1, 0.01)))

    assert asked([40, 30, 29, 1]) == pytest.approx(13 / 0.29, abs=2)
    assert asked([70, 10, 10, 10]) > 100
