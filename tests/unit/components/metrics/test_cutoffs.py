import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve, roc_curve

from labelmill.metrics.cutoffs import MIN_FLAGGED, curves, for_precision, for_rate, for_recall

LABELLED = st.lists(st.tuples(st.integers(1, 30), st.booleans()), min_size=MIN_FLAGGED, max_size=80)
SHARES = st.sampled_from([0.02, 0.1, 0.5, 0.8, 0.9, 1.0])


def arrays(rows):
    scores, is_hit = map(np.array, zip(*rows, strict=True))
    return (scores / 31).astype(np.float32), is_hit


@given(LABELLED, SHARES)
def test_no_other_cut_is_nearer_to_the_rate(rows, rate):
    scores, _ = arrays(rows)
    possible = [(scores >= score).sum() for score in scores]
    flagged = (scores >= np.float64(for_rate(scores, rate))).sum()
    assert abs(flagged - rate * len(scores)) <= min(abs(count - rate * len(scores)) for count in possible)


@given(LABELLED, SHARES)
def test_no_other_cut_finds_more_at_the_precision(rows, precision):
    scores, is_hit = arrays(rows)
    cuts = [is_hit[scores >= score] for score in scores]
    meeting = [hits.sum() for hits in cuts if len(hits) >= MIN_FLAGGED and hits.mean() >= precision]
    hits = is_hit[scores >= for_precision(scores, is_hit, precision)]
    assert len(hits) >= MIN_FLAGGED
    if meeting:
        assert (hits.mean() >= precision, hits.sum()) == (True, max(meeting))


@given(LABELLED.filter(lambda rows: any(hit for _, hit in rows)), SHARES)
def test_no_other_cut_meets_the_recall_with_fewer_rows(rows, recall):
    scores, is_hit = arrays(rows)
    meeting = [(scores >= score).sum() for score in scores if (scores[is_hit] >= score).mean() >= recall]
    assert (scores >= for_recall(scores, is_hit, is_hit.sum(), recall)).sum() == min(meeting)


@pytest.mark.parametrize("top", [0.7, 1.0])
def test_rounding_does_not_part_rows_that_tie(top):
    scores = np.repeat(np.float32([top, 0.1]), 50)
    scores[:25] = np.nextafter(scores[0], np.float32(0))
    assert (scores >= np.float64(for_rate(scores, 0.3))).sum() == 50
    assert (scores >= np.float64(for_rate(scores, 0.02))).sum() == 0


@given(LABELLED.filter(lambda rows: len({is_hit for _, is_hit in rows}) == 2))
def test_the_curves_are_scikit_learns(rows):
    scores, is_hit = arrays(rows)
    ours = curves(scores, is_hit)
    precision, recall, _ = precision_recall_curve(is_hit, scores)
    np.testing.assert_allclose(ours["roc"], roc_curve(is_hit, scores, drop_intermediate=False)[:2])
    np.testing.assert_allclose(ours["pr"], [recall[-2::-1], precision[-2::-1]])
