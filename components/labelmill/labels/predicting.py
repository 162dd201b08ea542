"""Batch scores from a model, for files and for tables in memory."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config import Config
from labelmill.labels.audit_files import is_audit_trail
from labelmill.labels.columns import kept_columns, with_ids
from labelmill.labels.replaying import replay
from labelmill.labels.thresholds import threshold_in_use
from labelmill.tables.frames import Frame
from labelmill.tables.names import require_column
from labelmill.tables.numbers import NumberReader
from labelmill.tables.records import PRINTED
from labelmill.tables.writing import write_table
from labelmill_serving import InputError, Scorer
from labelmill_serving.columns import Column, as_strings
from labelmill_serving.columns.column import LEGACY_CLEANING, values_of
from labelmill_serving.outputs import LABEL, SCORE, outputs
from labelmill_serving.repository import CATEGORIES_FILE, Categories
from labelmill_serving.threshold import Threshold

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A model, and the columns that it answers with."""

    scorer: Scorer
    categories: Categories
    version: str
    id: str | None
    threshold: Threshold | None = None
    keep: Sequence[str] = ()  # the input's columns to copy after the answers

    @classmethod
    def of(cls, config: Config, version: str | None, keep: Sequence[str] = ()) -> "Predictor":
        """For a project's version, or else its deployed one."""
        version = str(version or config.repository.require_deployed())
        return cls(
            scorer=config.repository.scorer(version),
            categories=Categories.read(config.repository.folder(version) / CATEGORIES_FILE),
            version=version,
            id=config.data.id,
            threshold=threshold_in_use(config, version),
            keep=keep,
        )

    def read_file(self, file: str, encoding: str | None) -> Iterator[pa.Table]:
        batches = tables.read_batches(file, [str(self.id)], encoding=encoding, kinds=self._kinds, guess_numbers=False)
        return self._as_in_training(batches, file)

    def score_file(self, file: str, encoding: str | None, ids_as_text: bool) -> Iterator[pa.Table]:
        first_row = 1
        id_name = str(self.id)
        for table in self.read_file(file, encoding):
            ids = table[require_column(table, file, "id", id_name)]
            as_text = ids_as_text or not (pa.types.is_integer(ids.type) or pa.types.is_floating(ids.type))
            answers = self._answers(table, file, first_row)
            answers |= kept_columns(table, file, self.keep, id_name, taken=answers, as_text=ids_as_text)
            yield with_ids(id_name, as_strings(ids) if as_text else ids, answers)
            first_row += len(table)

    def score_frame(self, frame: Frame) -> pa.Table:
        """A table in memory needs no id, since the answers keep its order."""
        keys = [self.id] if self.id else []
        (table,) = self._as_in_training([frame.read(keys, self._kinds, guess_numbers=False)], frame.name)
        answers = self._answers(table, frame.name, first_row=1)
        answers |= kept_columns(frame.table, frame.name, self.keep, self.id, taken=answers)
        if id_column := tables.find_column(table, *keys):
            return with_ids(keys[0], table[id_column], answers)
        if self.id == tables.ROW_NUMBER:
            return with_ids(self.id, pa.array(np.arange(1, len(table) + 1)), answers)
        return pa.table(answers)

    @property
    def _is_legacy(self) -> bool:
        return self.scorer.columns[0].cleaning == LEGACY_CLEANING

    @property
    def _kinds(self) -> dict[str, str]:
        return {column.name: PRINTED if self._is_legacy else column.kind for column in self.scorer.columns}

    def _as_in_training(self, batches: Iterable[pa.Table], where: str) -> Iterator[pa.Table]:
        numbers = NumberReader(where, [self.id] if self.id else [], kinds={}, guess=True)
        for table in batches:
            if self._is_legacy:  # whatever its kind, a column lost its decimal commas if it held nothing but numbers
                table = numbers.read(table, guessable=set(table.column_names), typed=True)
            yield tables.respell(table, self._kinds)

    def _answers(self, table: pa.Table, where: str, first_row: int) -> dict[str, pa.Array]:
        try:
            scores = self.scorer.score(table, first_row)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if first_row == 1:
            _warn_of_unseen(where, table, self.scorer.columns, self.categories)
        found = outputs(scores, self.scorer.classes, self.threshold)
        columns = {SCORE: pa.array(found.pop(SCORE)), "version": pa.repeat(self.version, len(scores))}
        return columns | {name: pa.array(found[name], pa.string() if name == LABEL else None) for name in found}


@overload
def predict(
    config: Config, source: Any, output: str | Path, version: str | None = None, *, keep: Sequence[str] = ()
) -> int: ...
@overload
def predict(
    config: Config, source: Any, output: None = None, version: str | None = None, *, keep: Sequence[str] = ()
) -> Any: ...
def predict(
    config: Config,
    source: Any,
    output: str | Path | None = None,
    version: str | None = None,
    *,
    keep: Sequence[str] = (),
) -> Any:
    """Score a table with a project's model, and give each row's id, `score` and `version`.

    A model with named classes adds `label`. One with more than two adds `score_<class>`, and `score` is the label's.
    A config with `decision` adds `flag` and `percentile`.

    Args:
        config: The project.
        source: A pandas, Polars or Arrow table, or a file, folder, glob or URL of rows, which is scored a batch at a
            time. It needs the model's columns, and a file needs the id too. The files of the server's audit trail are
            replayed: each request is scored by the version that answered it, unless `version` names another.
        output: A .csv, .tsv, .jsonl or .parquet file, or "-" for standard output. It appears whole or not at all.
        version: The version to score with. By default, the deployed one.
        keep: Columns of `source` to copy after the answers. One that has an answer's name gets "input " before it.

    Returns:
        With an `output`, the number of rows written. Otherwise the scores, in the order of `source`: a table of its
        library and with its index, or for files an Arrow table.

    Example:
        >>> config = load_config("flights-demo/labelmill.yaml")  # doctest: +SKIP
        >>> predict(config, "upcoming.csv", "scores.csv")  # doctest: +SKIP
        801
        >>> predict(config, pandas.read_csv("upcoming.csv")).shape  # doctest: +SKIP
        (801, 3)
    """
    if not isinstance(config, Config):
        raise InputError(f"config must be what labelmill.load_config returns, got {type(config).__name__}.")
    keep = [keep] if isinstance(keep, str) else keep
    if not isinstance(source, str | os.PathLike):
        frame = Frame.of(source, "the table")
        scores = Predictor.of(config, version, keep).score_frame(frame)
        return frame.in_kind(scores) if output is None else write_table([scores], Path(output))

    files = input_files(source, output)
    if is_audit_trail(files):
        scored = replay(config, files, version, keep)
    else:
        predictor = Predictor.of(config, version, keep)
        ids_as_text = len(files) > 1  # files may differ in the id's type, and the output has one schema
        scored = itertools.chain.from_iterable(
            predictor.score_file(file, config.data.encoding, ids_as_text) for file in files
        )
    return tables.stack(scored) if output is None else write_table(scored, Path(output))


def input_files(source: str | os.PathLike[str], output: str | Path | None) -> list[str]:
    files = tables.locate(str(source), Path.cwd())
    if not files:
        raise InputError(f"there is no file {source}. Check its path.")
    if output is not None and any(Path(file).resolve() == Path(output).resolve() for file in files):
        raise InputError(f"--output {output} is the input, which would be lost. Name another file.")
    return files


def _warn_of_unseen(file: str, table: pa.Table, columns: list[Column], categories: Categories) -> None:
    """Values that the model mostly does not know are more likely spelled another way than new."""
    categorical = [column for column in columns if column.name in categories.known]
    for column, values in zip(categorical, values_of(table, categorical), strict=True):
        known = categories.seen(column.name)
        seen = column.type.clean(values).fill_null("")
        unseen = seen.filter(pc.invert(pc.is_in(seen, pa.array([*known, ""], seen.type))))
        if unclear := column.type.doubt(unseen):
            log.warning("%s, column %r: %s", file, column.name, unclear)
        elif len(unseen) > len(seen) / 2 >= 5:
            log.warning(
                "%s, column %r: most values, such as %r, are unknown to the model, which knows ones such as %r.",
                file,
                column.name,
                unseen[0].as_py()[:60],
                known[0][:60],
            )
