import numpy as np
import onnxruntime as ort
import pyarrow.parquet as pq
import pytest

from labelmill.errors import StepError
from labelmill.steps.export.exporting import check_export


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
