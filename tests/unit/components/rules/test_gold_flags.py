import pytest

from labelmill.rules.flags import flag_quality
from labelmill.store.reported import Rule


@pytest.mark.parametrize(("votes", "accuracy", "flags"), [(280, 0.29, ["useless"]), (40, 0.29, []), (280, 0.4, [])])
def test_a_rule_at_chance_is_useless_once_the_gold_rules_out_a_gain(votes, accuracy, flags):
    rule = Rule(name="coin", polarity=[1], votes=900, coverage=0.1, overlaps=0, conflicts=0)
    rule = rule.model_copy(update={"gold_votes": votes, "gold_accuracy": accuracy, "gold_chance": 0.3})
    flag_quality([rule], learned={})
    assert [flag.kind for flag in rule.flags] == flags
