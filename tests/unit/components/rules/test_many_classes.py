from types import SimpleNamespace

import numpy as np
import pytest

from labelmill.rules.figures import add_gold, agreement, describe
from labelmill.rules.flags import flag_quality


def test_conflicts_and_agreement_compare_the_classes_voted_for():
    votes = np.array([[2, 2, -1], [2, 3, -1], [3, -1, 3], [-1, -1, 0]])
    rules = describe(["a", "b", "c"], votes)
    assert [rule.polarity for rule in rules] == [[2, 3], [2, 3], [0, 3]]
    assert [rule.conflicts for rule in rules] == [0.25, 0.25, 0]
    pairs = agreement(votes, classes=4)
    assert (pairs.both[0].tolist(), pairs.same[0].tolist()) == ([3, 2, 1], [3, 1, 1])


def test_for_two_classes_the_correlation_is_that_of_signed_votes():
    votes = np.random.default_rng(0).integers(-1, 2, size=(50, 3))
    signed = (votes == 1).astype(int) - (votes == 0)
    assert agreement(votes).correlation == pytest.approx(np.corrcoef(signed.T), abs=1e-5)


def judged_on(gold, votes):
    window = SimpleNamespace(
        classes=list("abcdefghij"),
        gold=SimpleNamespace(gold=gold, votes=lambda names: votes),
        labels=SimpleNamespace(for_a_rule=np.zeros(len(gold), bool), purpose=np.full(len(gold), "sample")),
        is_recent=np.ones(len(gold), bool),
    )
    rules = describe([f"rule {place}" for place in range(votes.shape[1])], votes)
    add_gold(rules, window)
    flag_quality(rules, {}, classes=10)
    return rules


def test_gold_names_the_class_that_a_mistaken_rule_finds():
    gold = np.arange(400) % 10
    sound, mistaken = judged_on(gold, np.column_stack([np.where(gold == 4, 4, -1), np.where(gold == 7, 2, -1)]))
    assert (sound.flags, sound.gold_chance) == ([], pytest.approx(0.1))
    assert [(flag.kind, flag.why.endswith("are 'h'.")) for flag in mistaken.flags] == [("backwards", True)]


def test_gold_that_leaves_a_class_out_condemns_none_of_its_rules():
    gold = np.arange(400) % 9
    (rule,) = judged_on(gold, np.where(gold == 7, 9, -1)[:, None])
    assert (rule.gold_accuracy, rule.flags) == (0, [])
