"""Runs the pipeline's steps, from ingest to export, on a temporary project of one day."""

import datetime as dt
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.config import Config
from labelmill.config.classes import UNNAMED
from labelmill.labels.columns import named
from labelmill.labels.denoising import Denoiser, label_tables
from labelmill.notebook.task import Task
from labelmill.notebook.wording import checking, in_arguments
from labelmill.pipeline.training import distill, export, train
from labelmill.pipeline.validation import validate
from labelmill.rules.figures import add_gold, describe
from labelmill.steps.ingest.step import ingest
from labelmill.store.keys import keys_of, set_aside
from labelmill.store.labels import Purpose
from labelmill.store.reported import Rule
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings

NAME = "model"
ID_STEM = "labelmill row"


class Result(NamedTuple):
    files: dict[str, bytes]  # of the exported version, by name
    rules: list[Rule]
    labels: pa.Table  # in the task's order
    notes: list[str]


def run_steps(task: Task, seed: int) -> Result:
    with tempfile.TemporaryDirectory(prefix="labelmill-") as scratch, _captured_warnings() as logged:
        folder = Path(scratch)
        date = dt.date.today()
        try:
            config = _config(task, seed, folder)
            ids = _ids_that_train(len(task.inputs))
            _write_inputs(task, config.data.id, ids, folder)
            ingest(config, date)
            verdict = validate(config, date, quiet=True).result
            if verdict.blocking:
                raise InputError(" ".join(finding.message for finding in verdict.blocking))
            logged[:] = [finding.message for finding in verdict.findings]  # the rest is about files and days
            train(config, date)
            distill(config, date)
            files = {file.name: file.read_bytes() for file in export(config, date).folder.iterdir()}
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}{os.sep}", "")) from None
        notes = list(map(in_arguments, logged))
        denoiser = Denoiser(config, date)
        if (denoiser.window.labels.purpose == Purpose.ONE_CLASS).any():
            notes.append("All of gold is of one class. It is no fair sample, so the rules get no accuracy on it.")
        return Result(files=files, rules=_rule_figures(task, denoiser), labels=_labels(denoiser, ids), notes=notes)


def _config(task: Task, seed: int, folder: Path) -> Config:
    """Each file is named as its argument, and so a message that names a file names that."""
    taken = {name.casefold() for name in [*task.inputs.column_names, *task.votes]}
    id_name = ID_STEM
    while id_name in taken:
        id_name += "_"
    data = {
        "id": id_name,
        "features": str(folder / "features"),
        "votes": {"path": str(folder / "votes_or_rules"), "columns": list(task.votes)},
        "gold": str(folder / "gold") if (task.gold >= 0).any() else None,
        "classes": task.classes.names,
        "unvoted": "ignore" if task.unvoted == "ignore" else (task.classes.names or UNNAMED)[0],
    }
    with checking("fit"):
        return Config.model_validate(
            {
                "name": NAME,
                "seed": seed,
                "store": str(folder / "store"),
                "data": data,
                "columns": task.features.declared_among(task.inputs.column_names),
                "validation": {"tfdv": "skip"},
                "train": {"baselines": []},
            }
        )


def _ids_that_train(rows: int) -> pa.Array:
    """The steps keep some ids, and most gold, for the gate. There is no gate here, so no row gets such an id.

    >>> bool(set_aside(keys_of(_ids_that_train(100)), has_gold=True).any())
    False
    """
    found = pa.array([], pa.string())
    start = 0
    while len(found) < rows:
        candidates = pa.array(np.arange(start, start + rows)).cast(pa.string())
        found = pa.concat_arrays([found, candidates.filter(~set_aside(keys_of(candidates), has_gold=True))])
        start += rows
    return found[:rows]


def _write_inputs(task: Task, id_name: str, ids: pa.Array, folder: Path) -> None:
    def spelled(labels: np.ndarray) -> pa.Array:
        return named(pa.array(labels, mask=labels < 0), task.classes.names)

    inputs = {name: _storable(task.inputs[name]) for name in task.inputs.column_names}
    pq.write_table(pa.table({id_name: ids} | inputs), folder / "features")
    votes = {name: spelled(labels) for name, labels in task.votes.items()}
    pq.write_table(pa.table({id_name: ids} | votes), folder / "votes_or_rules")
    pq.write_table(pa.table({id_name: ids, "label": spelled(task.gold)}), folder / "gold")


def _storable(values: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Parquet lacks a few types, all of which a model reads as printed.

    >>> _storable(pa.chunked_array([[{}]])).to_pylist(), _storable(pa.chunked_array([[[1]]])).to_pylist()
    (['{}'], [[1]])
    """
    try:
        pq.write_table(pa.table({"values": values[:0]}), pa.MockOutputStream())
    except pa.ArrowNotImplementedError:
        return as_strings(values)
    return values


def _rule_figures(task: Task, denoiser: Denoiser) -> list[Rule]:
    rules = describe(list(task.votes), np.column_stack(list(task.votes.values())))
    add_gold(rules, denoiser.window)
    for rule in rules:
        rule.weight = denoiser.shares[rule.name]
    return rules


def _labels(denoiser: Denoiser, ids: pa.Array) -> pa.Table:
    """The store keeps rows in the order of their ids' keys."""
    stored = pa.concat_tables(label_tables(denoiser, ID_STEM)).drop_columns([ID_STEM, "date"])
    return stored.take(np.argsort(np.argsort(keys_of(ids))))


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextmanager
def _captured_warnings() -> Iterator[list[str]]:
    """The steps' log tells of a project that the user never sees, so it goes nowhere else meanwhile."""
    logger = logging.getLogger("labelmill")
    collector = _Collector()
    handlers = logger.handlers
    propagate = logger.propagate
    logger.handlers = [collector]
    logger.propagate = False
    try:
        yield collector.messages
    finally:
        logger.handlers = handlers
        logger.propagate = propagate
