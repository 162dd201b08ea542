import numpy as np

from labelmill.rules.figures import describe


def test_coverage_overlaps_and_conflicts():
    rules = describe(list("abc"), np.array([[1, 1, -1], [1, 0, 1], [-1, -1, 0], [-1, -1, -1], [1, -1, -1]]))
    assert [(rule.polarity, rule.coverage, rule.overlaps, rule.conflicts) for rule in rules] == [
        ([1], 0.6, 0.4, 0.2),
        ([0, 1], 0.4, 0.4, 0.2),
        ([0, 1], 0.4, 0.2, 0.2),
    ]
