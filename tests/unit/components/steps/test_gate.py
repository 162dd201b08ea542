import pytest

from labelmill.config.schema import Gate
from labelmill.steps.gate.decision import decide
from labelmill.store.evaluation import Evaluation
from labelmill_serving.columns import Column
from labelmill_serving.repository import Metadata
from labelmill_serving.repository.history import Event, History
from synthetic import DAYS


def described(date=DAYS[5], columns=("a",)):
    return Metadata.model_construct(date=date, columns=[Column(name=c, kind="numeric", input=c) for c in columns])


def decision(ours=0.8, theirs=0.78, difference=(0.0, 0.04), metric="gold_auc", first=False, **state):
    events = [Event(action="promoted", reason_code="", reason="", version="1", metric=state.get("judged", "gold_auc"))]
    events += [Event(action="deploy", reason_code="", reason="", deployed_version=v) for v in state.get("before", "")]
    history = History() if first else History(deployments=["1"], events=events, held=state.get("held", False))
    evaluation = Evaluation(
        candidate="",
        deployed_version=history.deployed,
        metric=metric,
        rows=100,
        positives=30,
        auc={"student": ours, "deployed": theirs},
        difference=difference,
        failures={},
    )
    candidate = described(state.get("date", DAYS[6]), state.get("columns", ("a",)))
    return decide(evaluation, Gate(), history, "2", candidate, None if first else described())[:2]


@pytest.mark.parametrize(
    ("case", "promote", "code"),
    [
        ({}, True, "passed"),
        ({"ours": 0.78, "difference": (-0.009, 0.009)}, True, "passed"),
        ({"difference": (-0.011, 0.05)}, False, "inconclusive"),
        ({"ours": 0.779, "difference": (-0.003, 0.001)}, False, "inconclusive"),
        ({"ours": 0.7, "difference": (-0.1, -0.06)}, False, "worse"),
        ({"ours": 0.54, "theirs": 0.5}, False, "below_min_auc"),
        ({"ours": None, "difference": None}, False, "undefined_auc"),
        ({"theirs": None, "difference": None}, False, "undefined_auc"),
        ({"metric": "proxy_auc"}, False, "proxy_against_gold"),
        ({"metric": "proxy_auc", "judged": "proxy_auc"}, True, "passed"),
        ({"date": DAYS[4]}, False, "older_date"),
        ({"date": DAYS[5]}, True, "passed"),
        ({"columns": ("a", "b")}, False, "new_column"),
        ({"columns": ()}, True, "passed"),
        ({"held": True}, False, "held"),
        ({"before": "2"}, False, "replaced"),
        ({"first": True}, True, "first_model"),
        ({"first": True, "ours": 0.5}, False, "below_min_auc"),
        ({"first": True, "ours": None}, False, "undefined_auc"),
        ({"first": True, "ours": 0.4, "metric": "proxy_auc"}, True, "first_model"),
    ],
)
def test_rules(case, promote, code):
    assert decision(**case) == (promote, code)


def test_a_vector_of_another_length_waits_for_its_callers():
    def with_vector(width):
        column = Column(name="a", kind="vector", input="a", width=width)
        return Metadata.model_construct(date=DAYS[5], columns=[column])

    evaluation = Evaluation(
        candidate="",
        deployed_version="1",
        metric="gold_auc",
        rows=100,
        positives=30,
        auc={"student": 0.9, "deployed": 0.5},
        difference=(0.3, 0.5),
        failures={},
    )
    events = [Event(action="promoted", reason_code="", reason="", version="1", metric="gold_auc")]
    history = History(deployments=["1"], events=events)
    assert decide(evaluation, Gate(), history, "2", with_vector(8), with_vector(8)).promote
    kept = decide(evaluation, Gate(), history, "2", with_vector(16), with_vector(8))
    assert (kept.promote, "the vector column 'a' with 16 numbers" in kept.reason) == (False, True)
