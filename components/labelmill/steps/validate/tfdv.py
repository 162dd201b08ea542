"""Checks a day against its reference day's schema in TensorFlow Data Validation, and words what it found."""

import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.config import Config
from labelmill.steps.validate.drift import MIN_DRIFT_ROWS
from labelmill.steps.validate.tfdv_setup import UnavailableError
from labelmill.steps.validate.tfdv_worker import worker
from labelmill.store.day import Day
from labelmill.store.rows import Rows
from labelmill.store.verdict import Finding, warn
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS, Kind

SAMPLE = 20_000
LIMITS = {"min_known": 0.9, "min_present": 0.9}
BROKEN_SCHEMA = {"SCHEMA_MISSING_COLUMN": "missing_column", "UNEXPECTED_DATA_TYPE": "wrong_type"}


def check_with_tfdv(
    config: Config, today: tuple[Day, dict[str, Kind]], reference: tuple[Day, dict[str, Kind]] | None, folder: Path
) -> tuple[str | None, list[Finding]]:
    """TFDV's version (None if it did not run) and the findings. Its own files go into `folder`."""
    if config.validation.tfdv == "skip":
        return None, []
    day, kinds = today
    enough = reference is not None and min(day.summary.rows, reference[0].summary.rows) >= MIN_DRIFT_ROWS
    with tempfile.TemporaryDirectory() as scratch:
        request = {
            **LIMITS,
            "folder": str(folder),
            "categorical": [name for name, kind in kinds.items() if KINDS[kind].has_categories],
            "day": _sample(*today, Path(scratch) / "day.parquet"),
            "reference": reference and _sample(*reference, Path(scratch) / "reference.parquet"),
        }
        try:
            version, anomalies = worker(config).ask(request)
        except UnavailableError as reason:
            message = f"TensorFlow Data Validation did not run: {reason}."
            if config.validation.tfdv == "require" or config.validation.python:
                advice = "Name a Python that has it in validation.python, or set validation.tfdv: skip."
                raise InputError(f"{message} {advice}") from reason
            return None, [warn("tfdv_unavailable", None, f"{message} labelmill's own checks did.")]
    if reference is None:
        return version, []
    return version, [
        finding for finding in _findings(anomalies) if finding.blocks or (enough and finding.subject in kinds)
    ]


def _sample(day: Day, kinds: dict[str, Kind], path: Path) -> str:
    table = Rows.of([day]).sample(SAMPLE).features(kinds)
    columns = {name: KINDS[kind].for_statistics(table[name]) for name, kind in kinds.items()}
    pq.write_table(pa.table(columns), path)
    return str(path)


def _findings(anomalies: dict[str, Any]) -> list[Finding]:
    findings = []
    for info in anomalies.get("anomalyInfo", {}).values():
        name = info["path"]["step"][0]
        for reason in info["reason"]:
            kind = reason["type"]
            code = BROKEN_SCHEMA.get(kind, "anomaly")
            message = f"Column {name!r}: {reason['description']}"
            if kind == "SCHEMA_NEW_COLUMN":
                code = "new_column"
            blocks = kind in BROKEN_SCHEMA
            findings.append(Finding(blocks=blocks, code=code, subject=name, message=message[:400], origin="tfdv"))
    return sorted(findings, key=lambda finding: (finding.subject, finding.code))
