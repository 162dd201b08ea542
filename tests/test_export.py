import numpy as np
import onnxruntime as ort
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelmill.encoder import fit_encoder
from labelmill.errors import StepError
from labelmill.training.exporting import check_export


def encode(encoder, **columns):
    table = pa.table(columns)
    return encoder.transform([table], len(table))


def test_the_file_takes_raw_columns_with_nothing_but_onnx_runtime(trained):
    session = ort.InferenceSession(trained.repository.folder("2") / "model.onnx")
    feeds = {
        "amount": np.array([160, 60, np.nan, np.inf], np.float32),
        "age": np.array([30, 50, np.nan, -3e38], np.float32),
        "plan": np.array(["pro", "free", "", "新"], object),
        "note": np.array(["REFUND NOW", "thanks", "", "\0 ☃ " * 5000], object),
    }
    (scores,) = session.run(["score"], feeds)
    assert scores[0] > 0.9
    assert scores[1] < 0.1
    assert ((scores >= 0) & (scores <= 1)).all()


def test_a_mismatch_fails_the_export(trained):
    folder = trained.repository.folder("2")
    rows = pq.read_table(folder / "reference.parquet")
    assert check_export(folder / "model.onnx", rows, rows["score"].to_numpy()) < 1e-5
    for wrong in (rows["score"].to_numpy() + 1e-4, np.full(len(rows), np.nan)):
        with pytest.raises(StepError, match="differ"):
            check_export(folder / "model.onnx", rows, wrong)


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
