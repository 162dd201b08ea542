"""Converts the student with tf2onnx, and joins it to the encoder."""

import json
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx.convert

from labelmill.store.encoder import PREFIX, Encoder
from labelmill_models import Student
from labelmill_serving.scorer import CLASSES_KEY, COLUMNS, COLUMNS_KEY

CONVERTER_OPSET = 18  # the newest that tf2onnx writes
STUDENT_PREFIX = f"{PREFIX}student/"


def to_onnx(encoder: Encoder, student: Student, classes: Sequence[str] = ()) -> onnx.ModelProto:
    """One model from raw columns to `score`, which carries its columns' descriptions."""
    graph = _student_graph(encoder, student)
    _clip_to_score(graph, ["rows", len(classes)] if len(classes) > 2 else ["rows"])
    links = [(PREFIX + name, STUDENT_PREFIX + name) for name in encoder.outputs]
    merged = onnx.compose.merge_graphs(encoder.model.graph, graph, links, name="labelmill", doc_string="")
    model = onnx.helper.make_model(
        merged, ir_version=encoder.model.ir_version, opset_imports=encoder.model.opset_import, producer_name="labelmill"
    )
    described = {COLUMNS_KEY: COLUMNS.dump_json(encoder.columns).decode(), CLASSES_KEY: json.dumps(list(classes))}
    described |= {entry.key: entry.value for entry in encoder.model.metadata_props}
    onnx.helper.set_model_props(model, described)
    onnx.checker.check_model(model)
    return model


def _student_graph(encoder: Encoder, student: Student) -> onnx.GraphProto:
    specs = {
        "dense": tf.TensorSpec((None, encoder.widths[0]), tf.float32, "dense"),
        "tokens": tf.TensorSpec((None, None), tf.int32, "tokens"),
        "weights": tf.TensorSpec((None, None), tf.float32, "weights"),
    }

    def score(*tensors: Any) -> Any:
        logits = student.model_(dict(zip(encoder.outputs, tensors, strict=True)))
        return tf.sigmoid(logits[:, 0]) if logits.shape[1] == 1 else tf.nn.softmax(logits)

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    signature = [specs[name] for name in encoder.outputs]
    converted, _ = tf2onnx.convert.from_function(tf.function(score, autograph=False), signature, CONVERTER_OPSET)
    return onnx.compose.add_prefix_graph(converted.graph, STUDENT_PREFIX)


def _clip_to_score(graph: onnx.GraphProto, shape: list[str | int]) -> None:
    """ONNX Runtime's sigmoid can stray a rounding error past 1."""
    bounds = [onnx.numpy_helper.from_array(np.array(end, np.float32), f"{PREFIX}bound_{end}") for end in (0, 1)]
    graph.initializer.extend(bounds)
    sigmoid = graph.output.pop().name
    graph.node.append(onnx.helper.make_node("Clip", [sigmoid, *(bound.name for bound in bounds)], ["score"]))
    graph.output.append(onnx.helper.make_tensor_value_info("score", onnx.TensorProto.FLOAT, shape))
