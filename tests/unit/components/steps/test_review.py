"""The gate's rules on votes, from evidence that is given."""

import pytest

from labelmill.config.schema import Gate
from labelmill.steps.gate.decision import compare
from labelmill.store.evaluation import Change, Comparison, Evaluation, VoteEvidence


def comparison(lead, on, version="1", half_width=0.005):
    figures = {"ours": 0.8 + lead, "theirs": 0.8, "low": lead - half_width, "high": lead + half_width}
    return Comparison(on=on, version=version, rows=500, positives=200, **figures)


def decide(today=0.01, fixed=(0.01,), baseline=None, correlation=0.99, change=None, gold=None):
    """The leads on each judge. `gold` is the lead and the half-width on gold that is not recent."""
    judges = [comparison(lead, "the old votes") for lead in fixed]
    if baseline is not None:
        judges.append(comparison(baseline, "the baseline's votes", version="0"))
    evidence = VoteEvidence(
        today=comparison(today, "today's votes"),
        fixed=judges,
        changes=[Change(kind=change, subject="rain")] if change else [],
        deployed_predates_change=bool(change),
        correlation=correlation,
    )
    measured = comparison(gold[0], "gold", half_width=gold[1]) if gold else evidence.today
    evaluation = Evaluation(
        candidate="",
        deployed_version="1",
        metric="gold_auc" if gold else "proxy_auc",
        rows=measured.rows,
        positives=measured.positives,
        auc={"student": measured.ours, "deployed": measured.theirs},
        difference=(measured.low, measured.high),
        failures={},
        votes=evidence,
    )
    return compare(evaluation, Gate(), "2")


CASES = {
    "nothing changed": ({}, "passed"),
    "nothing changed, and it is behind": ({"today": -0.03, "fixed": [-0.03]}, "worse"),
    "the verdicts differ": ({"fixed": [-0.03]}, "needs_review"),
    "today's votes flatter it": ({"today": 0.07, "fixed": [0.002]}, "needs_review"),
    "small losses have added up": ({"baseline": -0.03}, "needs_review"),
    "it has gained since the baseline": ({"baseline": 0.09}, "passed"),
    "a change that every judge likes": ({"change": "new", "correlation": 0.7}, "passed"),
    "a change that the votes dislike": ({"change": "new", "correlation": 0.95, "today": -0.002}, "needs_review"),
    "a change that leaves no judge": ({"change": "edited", "correlation": 0.95, "fixed": []}, "needs_review"),
    "a change that moves nothing": ({"change": "new", "today": -0.002}, "inconclusive"),
    "an unseen change": ({"correlation": 0.8, "today": 0.003, "fixed": [-0.008]}, "needs_review"),
    "unrelated rankings": ({"correlation": 0.2}, "needs_review"),
    "an excluded day": ({"correlation": -0.9, "change": "excluded", "fixed": []}, "passed"),
    "old gold that is clear beats the votes": ({"fixed": [-0.03], "gold": (0.1, 0.05)}, "passed"),
    "old gold that objects": ({"gold": (-0.1, 0.05)}, "worse"),
    "old gold that leans against it": ({"gold": (-0.03, 0.05)}, "inconclusive"),
    "old gold that cannot tell": ({"gold": (0.0, 0.05)}, "passed"),
    "too few labels for a review": ({"fixed": [-0.03], "gold": (0.0, 0.05)}, "needs_review"),
    "a review that finds the models level": ({"fixed": [-0.03], "gold": (-0.002, 0.012)}, "inconclusive"),
}


@pytest.mark.parametrize(("evidence", "code"), CASES.values(), ids=CASES)
def test_rules(evidence, code):
    decision = decide(**evidence)
    assert (decision.code, decision.promote) == (code, code == "passed")


def test_a_promotion_quotes_its_least_favourable_judge():
    reason = decide(today=0.012, fixed=[0.002]).reason
    assert "no worse with the old votes" in reason
    assert "+0.0020" in reason


def test_only_gold_that_decided_vouches_for_a_model():
    assert [decide(gold=gold).on_votes for gold in [(0.1, 0.05), (0.0, 0.05)]] == [False, True]
