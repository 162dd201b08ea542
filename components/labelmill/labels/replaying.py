"""Scores the requests of the server's audit trail again, each with the version that answered it."""

import functools
import logging
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.labels.audit_files import read_records
from labelmill.labels.thresholds import threshold_in_use
from labelmill.tables.files import needing_room
from labelmill_serving import InputError, Scorer
from labelmill_serving.columns.printing import json_strings
from labelmill_serving.outputs import FLAG, LABEL, PERCENTILE, SCORE, outputs
from labelmill_serving.scorer import BATCH_ROWS, TOLERANCE
from labelmill_serving.server.audit.records import Record
from labelmill_serving.server.audit.sent import column_of, inputs_of
from labelmill_serving.server.layout import layout_of
from labelmill_serving.server.refusal import RefusalError
from labelmill_serving.server.values import Inputs, concatenate, count_rows

log = logging.getLogger(__name__)
LOADED_VERSIONS = 4
LOGGED_SCORE = "logged_score"
ABOUT_REQUESTS = ["threshold", LOGGED_SCORE, "logged_flag", "logged_version", "time", "request", "row"]

Columns = dict[str, pa.Array]


class _Request(NamedTuple):
    where: str
    record: Record


def replay(config: Config, files: list[str], version: str | None, keep: Sequence[str] = ()) -> Iterator[pa.Table]:
    """A row for each logged row, in the files' order. With a `version`, that one scores them all."""
    replayer = _Replayer(config, version and str(version), keep)
    requests = (_Request(where, record) for file in files for where, record in read_records(file))
    # Versions differ in their outputs, and callers in what they send, so the columns are known only at the end.
    with tempfile.TemporaryFile() as spool:
        types = {SCORE: pa.float32(), "version": pa.string()}
        parts = 0
        for batch in _batches(requests):
            part = pa.record_batch(replayer.answers(batch))
            types |= zip(part.schema.names, part.schema.types, strict=True)
            with needing_room(), pa.ipc.new_stream(spool, part.schema) as writer:
                writer.write(part)
            parts += 1
        replayer.report()
        names = replayer.output_names(types)
        spool.seek(0)
        for _ in range(max(parts, 1)):
            table = pa.ipc.open_stream(spool).read_all() if parts else pa.table({})
            found = dict(zip(table.column_names, table.columns, strict=True))
            yield pa.table({names[key]: found.get(key, pa.nulls(len(table), types[key])) for key in names})


def _batches(requests: Iterable[_Request]) -> Iterator[list[_Request]]:
    """Neighbouring requests that one model answered."""
    batch: list[_Request] = []
    rows = 0
    for request in requests:
        if batch and (rows >= BATCH_ROWS or request.record.sha256 != batch[0].record.sha256):
            yield batch
            batch = []
            rows = 0
        if request.record.rows:
            batch.append(request)
            rows += request.record.rows
    if batch:
        yield batch


def _sent_key(name: str) -> str:
    """Keeps a caller's column apart from an answer of the same name."""
    return f"input {name}"


class _Replayer:
    def __init__(self, config: Config, version: str | None, keep: Sequence[str]) -> None:
        self._config = config
        self._version = version
        self._threshold = threshold_in_use(config, version) if version else None
        self._keep = [name.strip() for names in keep for name in names.split(",")]
        self._versions = config.repository.versions()
        self._scorer = functools.lru_cache(LOADED_VERSIONS)(config.repository.scorer)
        self._unscored: Counter[str] = Counter()  # rows, by the version that is gone
        self._rows = 0
        self._differing = 0
        self._first_differing = ""

    def answers(self, batch: list[_Request]) -> Columns:
        records = [request.record for request in batch]
        logged = _logged(records, SCORE, pa.float32())
        versions = _for_each_row(records, [record.version for record in records], pa.string())
        scorer = self._scorer_for(batch[0])
        columns = self._score(scorer, batch) if scorer else {SCORE: pa.nulls(len(logged), pa.float32())}
        self._rows += len(logged)
        if self._version:
            columns["version"] = pa.repeat(self._version, len(logged))
            columns["logged_version"] = versions
            columns["logged_flag"] = _logged(records, FLAG, pa.bool_())
        else:  # thresholds move daily, so the decision is the one that the caller got
            columns["version"] = versions
            columns[FLAG] = _logged(records, FLAG, pa.bool_())
            columns[PERCENTILE] = _logged(records, PERCENTILE, pa.float32())
            columns["threshold"] = _for_each_row(records, [record.threshold for record in records], pa.float64())
            if scorer:
                self._compare(batch, columns[SCORE], logged)
            else:
                self._unscored[records[0].version] += len(logged)
        columns[LOGGED_SCORE] = logged
        columns["time"] = _for_each_row(records, [record.time for record in records], pa.timestamp("us", "UTC"))
        columns["request"] = _for_each_row(records, [record.id for record in records], pa.string())
        columns["row"] = pa.array([row for record in records for row in range(record.rows)], pa.int32())
        filled = {name: values for name, values in columns.items() if values.null_count < len(values)}
        return filled | self._sent_columns(records)

    def output_names(self, present: Iterable[str]) -> dict[str, str]:
        """The output's columns in order, by their keys in `answers`."""
        keys = list(present)
        id_name = str(self._config.data.id)
        sent = {_sent_key(name): name for name in [id_name, *self._keep]}
        if self._rows and (absent := [name for name in self._keep if _sent_key(name) not in keys]):
            raise InputError(f"no request in the audit trail has the column {absent[0]!r} to keep. Check its spelling.")
        answers = [key for key in keys if key not in sent and key not in ABOUT_REQUESTS]
        order = [_sent_key(id_name), *answers, *ABOUT_REQUESTS, *sent]
        return {key: key if key not in sent or sent[key] in keys else sent[key] for key in order if key in keys}

    def report(self) -> None:
        for version, rows in self._unscored.items():
            log.warning(
                "Version %s is no longer kept, so its %d rows have only their %s. Restore it to replay them.",
                version,
                rows,
                LOGGED_SCORE,
            )
        if self._differing:
            log.warning(
                "%d rows do not score as they were logged. The first: %s.", self._differing, self._first_differing
            )
        elif not self._rows:
            log.warning("The audit trail holds no rows yet.")
        elif not self._version and (replayed := self._rows - self._unscored.total()):
            log.info("%d rows score as they were logged, to within %g.", replayed, TOLERANCE)

    def _scorer_for(self, request: _Request) -> Scorer | None:
        if self._version:
            return self._scorer(self._version)
        record = request.record
        scorer = self._scorer(record.version) if record.version in self._versions else None
        is_another = scorer.sha256 != record.sha256 if scorer else record.model != self._config.name
        if is_another:
            raise InputError(
                f"{request.where} was scored by version {record.version} of {record.model!r}, with the checksum "
                f"{record.sha256[:12]}, and this project has no such model. Use the config of the project that was "
                "served, or score the rows anew with --version."
            )
        return scorer

    def _score(self, scorer: Scorer, batch: list[_Request]) -> Columns:
        inputs = concatenate([self._inputs(scorer, request) for request in batch])
        scores = scorer.run(layout_of(scorer).feeds(inputs).arrays)
        found = outputs(scores, scorer.classes, self._threshold)
        return {name: pa.array(values, pa.string() if name == LABEL else None) for name, values in found.items()}

    def _inputs(self, scorer: Scorer, request: _Request) -> Inputs:
        where, record = request
        try:
            inputs = inputs_of(record, layout_of(scorer))
        except RefusalError as error:
            raise InputError(
                f"{where} cannot be scored by version {self._version or record.version}: {error}"
            ) from None
        if count_rows(inputs) != record.rows:
            raise InputError(f"{where} has {count_rows(inputs)} rows and {record.rows} scores. Restore or delete it.")
        return inputs

    def _compare(self, batch: list[_Request], scores: pa.Array, logged: pa.Array) -> None:
        differs = ~(np.abs(scores.to_numpy() - logged.to_numpy(zero_copy_only=False)) <= TOLERANCE)
        if differs.any() and not self._differing:
            places = [f"{where}, row {row}" for where, record in batch for row in range(record.rows)]
            self._first_differing = places[differs.argmax()]
        self._differing += int(differs.sum())

    def _sent_columns(self, records: list[Record]) -> Columns:
        columns = {}
        for name in dict.fromkeys([str(self._config.data.id), *self._keep]):
            parts = [column_of(record, name) for record in records]
            if any(parts):
                filled = [part or [None] * record.rows for part, record in zip(parts, records, strict=True)]
                columns[_sent_key(name)] = json_strings([value for part in filled for value in part])
        return columns


def _logged(records: list[Record], name: str, kind: pa.DataType) -> pa.Array:
    parts = (getattr(record.outputs, name) or [None] * record.rows for record in records)
    return pa.array([value for part in parts for value in part], kind)


def _for_each_row(records: list[Record], values: list[Any], kind: pa.DataType) -> pa.Array:
    return pa.array(values, kind).take(np.repeat(np.arange(len(records)), [record.rows for record in records]))
