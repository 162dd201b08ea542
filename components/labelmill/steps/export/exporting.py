"""Writes a version's files, and proves the ONNX file against Keras."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.config import Config
from labelmill.errors import StepError
from labelmill.steps.export.conversion import to_onnx
from labelmill.store.encoded import Encoded, FittedEncoder
from labelmill.store.encoder import Encoder
from labelmill.store.matrices import training_keys
from labelmill.store.slots import Output
from labelmill.store.trained import MODEL, Exported, Trained, export_key
from labelmill.store.verdict import Verdict
from labelmill.store.window import open_window
from labelmill_models import Student
from labelmill_serving import Scorer
from labelmill_serving.columns import Column, cleaned
from labelmill_serving.embedding import WEIGHTS_FILE
from labelmill_serving.repository import METADATA_FILE, MODEL_FILE, REFERENCE_FILE, TRAINED_FILE, Metadata
from labelmill_serving.repository.files import sha256
from labelmill_serving.repository.version import EXTREME_ROWS
from labelmill_serving.scorer import TOLERANCE, as_scores

log = logging.getLogger(__name__)
CHECKED_ROWS = 2000
REFERENCE_ROWS = EXTREME_ROWS + 64
QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
CONVERSION_ADVICE = (
    "Both ran in full precision on the CPU, so a GPU is not the cause. If your releases of TensorFlow, Keras, tf2onnx "
    "and ONNX Runtime are those in requirements.txt, this is a fault in labelmill; otherwise, try those."
)
VECTORS_ADVICE = (
    "They agree on the texts' cached vectors, but the text encoder gives other vectors on this CPU. "
    "Delete {cache}, and run the day again with CUDA_VISIBLE_DEVICES=-1."
)


def export_student(
    config: Config,
    verdict: Verdict,
    fitted: Output[FittedEncoder],
    encoded: Output[Encoded],
    trained: Output[Trained],
    folder: Path,
) -> Exported:
    encoder = Encoder.load(fitted, config.embeddings_path)
    student = Student.load(trained.folder / MODEL)
    path = folder / MODEL_FILE
    path.write_bytes(to_onnx(encoder, student, config.data.classes).SerializeToString())
    encoder.save_companions(folder)

    sample = open_window(config, verdict).rows.sample(CHECKED_ROWS)
    real = pa.concat_tables(cleaned(table, encoder.columns) for table in sample.batches(verdict.kinds))
    real = real.take(np.random.default_rng(0).permutation(len(real)))  # explanations take the first as ordinary
    rows = pa.concat_tables([_extreme_rows(encoder.columns, real.schema), real])
    expected = as_scores(student.predict_proba(encoder.transform([rows], len(rows))))
    difference = check_export(path, rows, expected, config.embeddings_path)
    if encoder.pretrained:  # as a server will: afresh, on the CPU
        advice = VECTORS_ADVICE.format(cache=config.embeddings_path)
        afresh = check_export(path, rows[:REFERENCE_ROWS], expected[:REFERENCE_ROWS], advice=advice)
        difference = max(difference, afresh)

    reference = rows[:REFERENCE_ROWS].rename_columns([column.input for column in encoder.columns])
    pq.write_table(
        reference.append_column("score", pa.array(expected[:REFERENCE_ROWS].tolist())), folder / REFERENCE_FILE
    )
    np.save(folder / TRAINED_FILE, np.unique(training_keys(encoded.folder)))
    Metadata(
        name=config.name,
        date=max(verdict.window),
        fingerprint=export_key(config, verdict),
        sha256=sha256(path),
        columns=encoder.columns,
        classes=config.data.classes,
        text_encoder=encoder.pretrained.encoder if encoder.pretrained else None,
        trained_days=list(verdict.window),
        trained_rows=encoded.result.rows,
        parameters=student.n_parameters_,
        calibrated=student.calibrated_,
        score_quantiles={str(q): float(np.quantile(expected[-len(real) :], q)) for q in QUANTILES},
        source_weights={name: source.weight for name, source in trained.result.sources.items()},
    ).write(folder / METADATA_FILE)
    size = path.stat().st_size
    log.info("export: %d kB, within %.0e of Keras on %d rows", size // 1000, difference, len(rows))
    if encoder.pretrained:
        log.info("export: the text encoder beside it takes %d kB", (folder / WEIGHTS_FILE).stat().st_size // 1000)
    return Exported(checked_rows=len(rows), largest_difference=difference, size=size)


def check_export(
    path: Path, rows: pa.Table, expected: np.ndarray, cache: Path | None = None, advice: str = CONVERSION_ADVICE
) -> float:
    """The largest difference between Keras's scores and those of the file, loaded afresh."""
    if not np.isfinite(expected).all():
        raise StepError(
            "the student gives scores that are not numbers in Keras itself, so its training diverged. "
            "Nothing was exported. Run the day with another `seed`."
        )
    difference = float(np.abs(Scorer(path, cache=cache).score(rows) - expected).max())
    if not difference <= TOLERANCE:
        raise StepError(
            f"the ONNX file and Keras differ by {difference:.1e} on {len(rows)} rows; the limit is {TOLERANCE}. "
            f"Nothing was exported. {advice}"
        )
    return difference


def _extreme_rows(columns: list[Column], schema: pa.Schema) -> pa.Table:
    """Missing values, and values that training cannot have seen."""
    return pa.table({column.name: [None, *column.type.extreme_values] for column in columns}, schema=schema)
