"""Writes a day's rows in the order of their keys, one of Parquet's row groups at a time."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.steps.ingest.features import ID, Features
from labelmill.store.day import IGNORED_FILE
from labelmill.store.pieces import places_of, sizes_of

ROW_GROUP = 131_072


def write_rows(features: Features, order: np.ndarray, folder: Path) -> None:
    """`order` sorts the rows by key."""
    rows = features.rows.select([ID, *features.columns, *features.ignored])
    writers: dict[str, pq.ParquetWriter] = {}
    start = 0
    with ExitStack() as stack:
        for group in rows.moved(places_of(order, len(order)), sizes_of(len(order), ROW_GROUP)):
            keys = features.keys[order[start : start + len(group)]]
            start += len(group)
            parts = {
                "rows.parquet": pa.table({"id": group[ID], "key": keys}),
                "features.parquet": group.select(features.columns),
            }
            if features.ignored:
                parts[IGNORED_FILE] = group.select(features.ignored)
            for name, part in parts.items():
                if name not in writers:
                    writers[name] = stack.enter_context(_writer(folder / name, part.schema))
                writers[name].write_table(part)


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    strings = [field.name for field in schema if field.type == pa.large_string()]
    return pq.ParquetWriter(path, schema, use_dictionary=strings)
