import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from labelmill_models import dataset
from labelmill_models.dataset import Arrays, Split, VotedRows
from labelmill_models.inputs import check_features, check_labels


def numbered_rows(rows, gold=None):
    """Each row's one feature is its number. Every third row has no vote."""
    votes = np.column_stack([np.arange(rows) % 3 - 1, np.full(rows, -1)])
    return Arrays(check_features(np.arange(rows)[:, None]), check_labels(votes, gold, rows))


@given(rows=st.integers(20, 200_000), blocks=st.integers(1, 20))
def test_the_blocks_hold_every_row_once_and_are_of_like_size(rows, blocks):
    split = Split(rows, blocks)
    parts = [split.rows_of(block) for block in range(blocks)]
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(rows))
    assert max(map(len, parts)) == split.largest
    assert split.largest - min(map(len, parts)) <= max(1, split.largest / dataset.MIN_STRIPES)


def test_each_block_takes_its_share_of_rows_that_come_in_order():
    split = Split(rows=1_000_000, blocks=8)
    for block in range(8):
        assert 0.095 < (split.rows_of(block) < 100_000).mean() < 0.105


def test_with_more_workers_than_rows_each_has_one():
    split = numbered_rows(3).split(workers=5)
    assert [len(split.rows_of(block)) for block in range(split.blocks)] == [1] * 5


def test_wide_rows_make_smaller_blocks_and_each_worker_gets_as_many(monkeypatch):
    data = numbered_rows(1000)
    monkeypatch.setattr(dataset, "BLOCK_BYTES", 150 * data.row_bytes())
    assert (data.split().blocks, data.split(workers=3).blocks) == (7, 9)


def test_the_sample_is_one_block_and_the_gold(monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_ROWS", 100)
    gold = np.full(1000, -1)
    gold[500:520] = 1
    sample = numbered_rows(1000, gold).sample
    assert (sample.gold == 1).sum() == 20
    assert 100 < len(sample) < 125


def test_voted_rows_are_numbered_among_themselves():
    voted = VotedRows(numbered_rows(9))
    assert voted.read(np.array([5, 0, 2])).features.dense.ravel().tolist() == [8, 1, 4]
    assert voted.vote_counts.tolist() == [[3, 0], [3, 0]]
