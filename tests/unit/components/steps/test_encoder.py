import numpy as np
import pyarrow as pa

from labelmill.steps.encode.fitting import fit_encoder
from labelmill.store.encoder import Encoder
from labelmill.store.matrices import Matrices
from labelmill.store.slots import Output


def encode(encoder, **columns):
    table = pa.table(columns)
    return encoder.encode([table], len(table))


def test_missing_and_unseen_values_have_defined_encodings():
    encoder = fit_encoder(
        pa.table({"n": [1.0, 2, 3, None], "c": ["a", "a", "b", None]}), {"n": "numeric", "c": "categorical"}
    )
    median, missing = encode(encoder, n=[2.0, None], c=["a", "a"]).dense
    assert (missing - median).tolist().count(0) == len(median) - 1  # only the flag differs
    one_hot = encode(encoder, n=[2.0] * 4, c=["a", None, "b", "zebra"]).dense[:, -3:]
    assert one_hot.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]


def test_a_text_is_encoded_alike_whatever_shares_its_batch():
    texts = ["Große Übung", "große übung", "免费 获得奖品", "", "a", "win win win a prize! " * 40]
    encoder = fit_encoder(pa.table({"t": texts * 3}), {"t": "text"})
    together = encode(encoder, t=texts).bag.toarray()
    assert np.allclose(together, np.vstack([encode(encoder, t=[text]).bag.toarray() for text in texts]))
    assert np.array_equal(together[0], together[1])
    assert np.allclose(np.linalg.norm(together, axis=1), 1)
    assert encode(encoder, t=["奖品"]).bag.toarray()[0] @ together[2] > 0.1


def test_a_column_may_be_named_score():
    encoder = fit_encoder(pa.table({"score": [1.0, 2.0]}), {"score": "numeric"})
    assert encoder.columns[0].input == "input_score"
    assert np.diff(encode(encoder, score=[1.0, 2.0]).dense[:, 0]) > 0


def test_a_category_with_a_million_values_stays_small():
    values = pa.array(f"user{row % 1_000_000 if row % 2 else row % 120_000}" for row in range(2_000_000))
    encoder = fit_encoder(pa.table({"user": values}), {"user": "categorical"})
    assert encoder.widths == (48, 50_001)
    assert encoder.model.ByteSize() < 1_000_000


def test_a_stored_encoder_and_its_rows_read_back_the_same(tmp_path):
    table = pa.table({"n": [1.0, 2.0, None], "c": ["a", "b", "a"], "t": ["red fox", "red hen", ""]})
    encoder = fit_encoder(table, {"n": "numeric", "c": "categorical", "t": "text"})
    loaded = Encoder.load(Output(encoder.save(tmp_path), "", tmp_path))
    assert loaded == encoder
    rows = loaded.encode([table], 3, np.float16)
    rows.save(tmp_path, "rows")
    read = Matrices.load(tmp_path, "rows")
    assert read.dense.dtype == np.float16
    assert np.array_equal(read.dense, rows.dense)
    assert np.array_equal(read.bag.toarray(), rows.bag.toarray())
    assert read.bag.nnz > 0
