"""For each model version, the votes as they were when it was trained. No later change of a rule can move them.

They hold users' rows, so they lie in `snapshots/<name>/<version>/` and not in the model repository.
"""

import datetime as dt
import shutil
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.config import Config
from labelmill.store.classes import ClassMap, moved
from labelmill.store.day import INGEST, Day, Tally
from labelmill.store.keys import set_aside
from labelmill.store.rows import Rows
from labelmill.store.rule_votes import RuleVersions, stored_votes, with_votes
from labelmill.store.trained import DISTILL, EXPORT, Learned
from labelmill.store.verdict import VALIDATE
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository import Metadata
from labelmill_serving.repository.files import Document, publish_folder, sha256

MAX_ROWS = 5000
MAX_CELLS = 4_000_000
RECORD_FILE = "snapshot.json"
FEATURES_FILE = "features.parquet"
VOTES_FILE = "votes.npz"


class SnapshotRecord(Document):
    model: str  # the version's fingerprint
    sources: list[str]
    classes: list[str] = []  # that the votes and `last_day` are positions in; `learned` has the version's own
    since: dict[str, dt.date]
    rules: RuleVersions = {}  # those of the sources that were the config's rules
    last_day: dict[str, Tally]  # the votes on the window's last day
    last_day_rows: int
    learned: dict[str, Learned]
    files: dict[str, str] = {}  # name -> SHA-256


@dataclass(frozen=True)
class Snapshot:
    """A sample of the window's rows that no model trains on."""

    record: SnapshotRecord
    features: pa.Table  # raw values, since each model cleans them in its own way
    votes: np.ndarray  # (rows, sources)
    keys: np.ndarray
    dates: np.ndarray


def take_snapshot(
    config: Config, metadata: Metadata, days: list[Day], since: dict[str, dt.date], rules: RuleVersions
) -> Snapshot:
    sources = list(metadata.source_weights)
    rows = Rows.of(days)
    cells_in_a_row = max(len(sources), sum(column.width or 0 for column in metadata.columns))
    rows = rows.where(set_aside(rows.keys)).sample(min(MAX_ROWS, MAX_CELLS // cells_in_a_row))
    exported = EXPORT.find(config, metadata.date)
    student = DISTILL.find(config, metadata.date)
    is_its_student = exported is not None and exported.fingerprint == metadata.fingerprint
    record = SnapshotRecord(
        model=metadata.fingerprint,
        sources=sources,
        classes=days[-1].summary.classes,
        since=since,
        rules=rules,
        last_day=days[-1].summary.sources,
        last_day_rows=days[-1].summary.rows,
        learned=student.result.learned if student and is_its_student else {},
    )
    features = rows.raw([column.name for column in metadata.columns])
    return Snapshot(record, features, rows.votes(sources), rows.keys, rows.dates().to_numpy(zero_copy_only=False))


def save_snapshot(config: Config, version: str, snapshot: Snapshot) -> None:
    folder = _folder(config) / version
    draft = folder.with_name(f"{version}.{uuid.uuid4().hex[:8]}")
    draft.mkdir(parents=True)
    try:
        pq.write_table(snapshot.features, draft / FEATURES_FILE)
        np.savez_compressed(draft / VOTES_FILE, votes=snapshot.votes, keys=snapshot.keys, dates=snapshot.dates)
        files = {file.name: sha256(file) for file in draft.iterdir()}
        snapshot.record.model_copy(update={"files": files}).write(draft / RECORD_FILE)
        shutil.rmtree(folder, ignore_errors=True)
        publish_folder(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def stored_snapshot(config: Config, version: str) -> Snapshot | None:
    folder = _folder(config) / version
    try:
        record = SnapshotRecord.read(folder / RECORD_FILE)
        is_whole = all(sha256(folder / name) == checksum for name, checksum in record.files.items())
    except (FileNotFoundError, DamagedError):
        return None
    if not is_whole or record.model != config.repository.metadata(version).fingerprint:
        return None
    with np.load(folder / VOTES_FILE) as arrays:
        features = pq.ParquetFile(folder / FEATURES_FILE).read()
        return Snapshot(record, features, arrays["votes"], arrays["keys"], arrays["dates"])


def snapshot_of(config: Config, version: str) -> Snapshot | None:
    """With its votes at the positions of today's classes.

    A version of release 0.1.0 has none stored, so its days stand in for as long as the store has them.
    """
    classes = ClassMap.of(config)
    if snapshot := stored_snapshot(config, version):
        return _under(snapshot, classes)
    metadata = config.repository.metadata(version)
    validated = VALIDATE.find(config, metadata.date)
    rules = validated.result.rules if validated and validated.result.classes.names == classes.names else {}
    days = []
    for date in metadata.trained_days:
        if (ingested := INGEST.find(config, date)) and not INGEST.damaged(config, date):
            day = Day(date, ingested.folder, ingested.result).under(classes)
            days.append(with_votes(day, stored_votes(config, date, rules)))
    return take_snapshot(config, metadata, days, since={}, rules=rules) if days else None


def _under(snapshot: Snapshot, classes: ClassMap) -> Snapshot:
    places = classes.places(snapshot.record.classes)
    last_day = {name: tally.moved(places) for name, tally in snapshot.record.last_day.items()}
    record = snapshot.record.model_copy(update={"classes": classes.names, "last_day": last_day})
    return replace(snapshot, record=record, votes=moved(snapshot.votes, places))


def prune_snapshots(config: Config) -> None:
    folders = list(_folder(config).glob("*"))  # listed first, since a version is added before its snapshot
    kept = config.repository.versions()
    for folder in folders:
        if folder.name.partition(".")[0] not in kept:
            shutil.rmtree(folder, ignore_errors=True)


def _folder(config: Config) -> Path:
    return config.store_path / "snapshots" / config.name
