import numpy as np
import onnxruntime as ort
import pyarrow.parquet as pq
import pytest

from labelmill.errors import StepError
from labelmill.integrations.tensorflow import full_precision, import_tensorflow
from labelmill.steps.export.exporting import check_export
from labelmill.steps.export.step import export
from labelmill.store.trained import EXPORT
from labelmill_models import Student
from synthetic import DAYS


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
    with pytest.raises(StepError, match=r"differ by 1.0e-04.*full precision"):
        check_export(folder / "model.onnx", rows, rows["score"].to_numpy() + 1e-4)
    with pytest.raises(StepError, match="training diverged"):
        check_export(folder / "model.onnx", rows, np.full(len(rows), np.nan))


def test_tf32_does_not_reach_the_check(trained, monkeypatch):
    tf = import_tensorflow()
    uses_tf32 = tf.config.experimental.tensor_float_32_execution_enabled
    exact = Student.predict_proba

    def as_on_ampere(student, features):
        return exact(student, features) + (5e-5 if uses_tf32() else 0)

    monkeypatch.setattr(Student, "predict_proba", as_on_ampere)
    EXPORT.discard(trained.config, DAYS[1])
    assert uses_tf32()
    assert export(trained.config, DAYS[1]).result.largest_difference < 1e-5
    assert uses_tf32()  # for the next day's training


def test_the_check_is_placed_on_the_cpu_whatever_device_trained():
    tf = import_tensorflow()
    with tf.Graph().as_default(), tf.device("/GPU:0"), full_precision():  # a graph may name a device that is absent
        assert tf.constant(0).device == "/device:CPU:0"
