"""Runs TensorFlow Data Validation in an interpreter of its own, where labelmill is not installed.

It prints TFDV's version, then answers one JSON request a line until its input ends. A request names Parquet
samples of the day and of a reference day, and a folder for the statistics, schema and anomalies.
"""

import gc
import json
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

# TFDV imports farmhash for skew detection and feature partitions, neither of which is used here. It has no
# wheels, so the pins leave it out: installing it would take a C++ compiler.
sys.modules.setdefault("farmhash", types.ModuleType("farmhash"))
gc.disable()  # imports make little garbage, and much to search

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow_data_validation as tfdv
from google.protobuf import json_format, text_format
from tensorflow_data_validation.statistics import stats_impl
from tensorflow_metadata.proto.v0 import anomalies_pb2, schema_pb2, statistics_pb2

gc.freeze()
gc.enable()

BLOCK_COLUMNS = 200


def statistics(path: str) -> Any:
    table = pq.read_table(path)
    columns = []
    for column in table.columns:  # TFDV takes each value as a list, and a missing one as null
        values = column.combine_chunks()
        present = values.is_valid().to_numpy(zero_copy_only=False)
        offsets = pa.array(np.append(0, present.cumsum()), pa.int32(), mask=np.append(~present, False))
        columns.append(pa.ListArray.from_arrays(offsets, values.drop_null()))
    batch = pa.RecordBatch.from_arrays(columns, table.column_names)
    return stats_impl.generate_statistics_in_memory(batch, tfdv.StatsOptions(num_rank_histogram_buckets=100))


def infer_schema(stats: Any, request: dict[str, Any]) -> Any:
    schema = tfdv.infer_schema(stats, infer_feature_shape=False, max_string_domain_size=100)
    for feature in schema.feature:
        categorical = feature.name in request["categorical"]
        feature.ClearField("value_count")
        feature.presence.min_count = min(feature.presence.min_count, 1)
        if feature.presence.HasField("min_fraction"):
            feature.presence.min_fraction = request["min_present"]
        if categorical and feature.HasField("domain"):
            feature.distribution_constraints.min_domain_mass = request["min_known"]
        else:
            feature.ClearField("domain_info")
    return schema


def find_anomalies(stats: Any, schema: Any) -> Any:
    """TFDV's time grows with the square of the columns, so it is given a block of them at a time."""
    measured = {feature.path.step[0]: feature for feature in stats.datasets[0].features}
    expected = {feature.name: feature for feature in schema.feature}
    domains = {domain.name: domain for domain in schema.string_domain}
    names = list({**measured, **expected})
    anomalies = anomalies_pb2.Anomalies()
    for start in range(0, len(names), BLOCK_COLUMNS):
        block = names[start : start + BLOCK_COLUMNS]
        block_stats = statistics_pb2.DatasetFeatureStatisticsList()
        block_stats.datasets.add(
            num_examples=stats.datasets[0].num_examples, features=[measured[name] for name in block if name in measured]
        )
        features = [expected[name] for name in block if name in expected]
        used_domains = [domains[feature.domain] for feature in features if feature.HasField("domain")]
        block_schema = schema_pb2.Schema(feature=features, string_domain=used_domains)
        anomalies.MergeFrom(tfdv.validate_statistics(block_stats, block_schema))
    anomalies.baseline.CopyFrom(schema)
    return anomalies


def answer(request: dict[str, Any]) -> Any:
    folder = Path(request["folder"])
    stats = statistics(request["day"])
    previous = statistics(request["reference"]) if request["reference"] else None
    schema = infer_schema(previous or stats, request)
    anomalies = find_anomalies(stats, schema)
    (folder / "statistics.pb").write_bytes(stats.SerializeToString())
    (folder / "schema.pbtxt").write_text(text_format.MessageToString(schema), "utf-8")
    (folder / "anomalies.pbtxt").write_text(text_format.MessageToString(anomalies), "utf-8")
    anomalies.ClearField("baseline")
    return json_format.MessageToDict(anomalies)


def main() -> None:
    replies = os.fdopen(int(sys.argv[1]), "w")  # libraries write to standard output
    print(json.dumps({"version": tfdv.__version__}), file=replies, flush=True)
    for line in sys.stdin:
        try:
            reply = {"anomalies": answer(json.loads(line))}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
