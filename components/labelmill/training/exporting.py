"""Converts the student with tf2onnx, joins it to the encoder, and proves the file against Keras."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf
import tf2onnx

from labelmill.config import Config
from labelmill.dataset import load_dataset
from labelmill.encoder import Encoder
from labelmill.encoder.graph import IR_VERSION, PREFIX
from labelmill.errors import StepError
from labelmill.store import Output
from labelmill.training.outputs import MODEL, Exported, Trained, export_key
from labelmill.validate import Verdict
from labelmill_models import Student
from labelmill_serving import Scorer
from labelmill_serving.files import sha256
from labelmill_serving.repository import (
    CATEGORIES_FILE,
    METADATA_FILE,
    MODEL_FILE,
    REFERENCE_FILE,
    TRAINED_FILE,
    Categories,
    Metadata,
)
from labelmill_serving.scorer import COLUMNS, COLUMNS_KEY, TOLERANCE

log = logging.getLogger(__name__)
CONVERTER_OPSET = 18  # the newest that tf2onnx writes
CHECKED_ROWS = 2000
REFERENCE_ROWS = 32
QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)


def export_student(config: Config, verdict: Verdict, trained: Output[Trained], folder: Path) -> Exported:
    data, student = load_dataset(config, verdict), Student.load(trained.folder / MODEL)
    path = folder / MODEL_FILE
    path.write_bytes(to_onnx(data.encoder, student).SerializeToString())

    real = data.window.rows.sample(CHECKED_ROWS).features(data.kinds)
    rows = pa.concat_tables([_awkward_rows(real.schema), real])
    expected = student.predict_proba(data.encoder.transform([rows], len(rows)))[:, 1]
    difference = check_export(path, rows, expected)

    reference = rows[:REFERENCE_ROWS].rename_columns([column.input for column in data.encoder.columns])
    pq.write_table(reference.append_column("score", pa.array(expected[:REFERENCE_ROWS])), folder / REFERENCE_FILE)
    np.save(folder / TRAINED_FILE, np.unique(data.rows.keys))
    Categories(known=data.encoder.categories).write(folder / CATEGORIES_FILE)
    Metadata(
        name=config.name,
        date=max(verdict.window),
        fingerprint=export_key(config, verdict),
        sha256=sha256(path),
        columns=data.encoder.columns,
        trained_days=list(verdict.window),
        trained_rows=len(data.rows),
        parameters=student.n_parameters_,
        calibrated=student.calibrated_,
        score_quantiles={str(q): float(np.quantile(expected[-len(real) :], q)) for q in QUANTILES},
        source_weights={name: source.weight for name, source in trained.result.sources.items()},
    ).write(folder / METADATA_FILE)
    size = path.stat().st_size
    log.info("export: %d kB, within %.0e of Keras on %d rows", size // 1000, difference, len(rows))
    return Exported(checked_rows=len(rows), largest_difference=difference, size=size)


def to_onnx(encoder: Encoder, student: Student) -> onnx.ModelProto:
    specs = {
        "dense": tf.TensorSpec((None, encoder.widths[0]), tf.float32, "dense"),
        "tokens": tf.TensorSpec((None, None), tf.int32, "tokens"),
        "weights": tf.TensorSpec((None, None), tf.float32, "weights"),
    }
    names = [output.name.removeprefix(PREFIX) for output in encoder.model.graph.output]

    def score(*tensors: Any) -> Any:
        return tf.sigmoid(student.model_(dict(zip(names, tensors, strict=True)))[:, 0])

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    signature = [specs[name] for name in names]
    converted, _ = tf2onnx.convert.from_function(tf.function(score, autograph=False), signature, CONVERTER_OPSET)
    inner = f"{PREFIX}student/"
    graph = onnx.compose.add_prefix_graph(converted.graph, inner)
    # ONNX Runtime's sigmoid can stray a rounding error past 1.
    bounds = [onnx.numpy_helper.from_array(np.array(end, np.float32), f"{PREFIX}bound_{end}") for end in (0, 1)]
    graph.initializer.extend(bounds)
    graph.node.append(onnx.helper.make_node("Clip", [graph.output.pop().name, *(b.name for b in bounds)], ["score"]))
    graph.output.append(onnx.helper.make_tensor_value_info("score", onnx.TensorProto.FLOAT, ["rows"]))
    links = [(PREFIX + name, inner + name) for name in names]
    merged = onnx.compose.merge_graphs(encoder.model.graph, graph, links, name="labelmill", doc_string="")
    model = onnx.helper.make_model(
        merged, ir_version=IR_VERSION, opset_imports=encoder.model.opset_import, producer_name="labelmill"
    )
    onnx.helper.set_model_props(model, {COLUMNS_KEY: COLUMNS.dump_json(encoder.columns).decode()})
    onnx.checker.check_model(model)
    return model


def check_export(path: Path, rows: pa.Table, expected: np.ndarray) -> float:
    """The largest difference between Keras's scores and those of the file, loaded afresh."""
    difference = float(np.abs(Scorer(path).score(rows) - expected).max())
    if not difference <= TOLERANCE:
        raise StepError(
            f"the ONNX file and Keras differ by {difference:.1e} on {len(rows)} rows; the limit is {TOLERANCE}. "
            "Nothing was exported. Install the versions of tf2onnx and ONNX Runtime in requirements.txt."
        )
    return difference


def _awkward_rows(schema: pa.Schema) -> pa.Table:
    """Missing values, and values that training cannot have seen."""
    numbers, strings = [None, 1e38, -1e38], [None, "\N{SNOWMAN} ΑΓΝΩΣΤΟ 未知", "%"]
    return pa.table([numbers if field.type == pa.float64() else strings for field in schema], schema=schema)
