import numpy as np
import pytest
import scipy.sparse as sp

from labelmill.store.encoded_rows import ROWS_FILE, Piece, read_rows, write_rows
from labelmill.store.matrices import Matrices

ROWS = 1000


def make_rows(width=3, vocabulary=50, sources=4):
    random = np.random.default_rng(0)
    bag = np.where(random.random((ROWS, vocabulary)) < 0.05, random.random((ROWS, vocabulary), np.float32), 0)
    dense = random.random((ROWS, width), np.float32)
    votes = np.where(random.random((ROWS, sources)) < 1 / sources, random.integers(3, size=(ROWS, sources)), -1)
    return Piece(Matrices(dense, sp.csr_array(bag)), votes.astype(np.int8), {2: random.random(ROWS, np.float32)})


def take(whole, rows):
    matrices = Matrices(whole.matrices.dense[rows], whole.matrices.bag[rows])
    return Piece(matrices, whole.votes[rows], {place: values[rows] for place, values in whole.soft.items()})


@pytest.mark.parametrize(("width", "vocabulary"), [(3, 50), (3, 0), (0, 50)])
@pytest.mark.parametrize("rows", [range(ROWS), range(256, 512), [999, 3, 3, 255, 256, 700], [512]], ids=str)
def test_rows_written_in_uneven_pieces_are_read_in_any_order(width, vocabulary, rows, tmp_path):
    whole = make_rows(width, vocabulary)
    write_rows(tmp_path, (take(whole, part) for part in np.split(np.arange(ROWS), [1, 200, 256, 777])))
    read = read_rows(tmp_path, np.array(rows), vocabulary, sources=4)
    expected = take(whole, np.array(rows))
    assert np.array_equal(read.matrices.dense, expected.matrices.dense)
    assert np.array_equal(read.matrices.bag.toarray(), expected.matrices.bag.toarray())
    assert np.array_equal(read.votes, expected.votes)
    assert np.array_equal(read.soft[2], expected.soft[2])


def test_abstains_take_no_room(tmp_path):
    sizes = []
    for sources in (4, 4000):  # each with about one vote a row
        write_rows(tmp_path, [make_rows(sources=sources)])
        sizes.append((tmp_path / ROWS_FILE).stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)
