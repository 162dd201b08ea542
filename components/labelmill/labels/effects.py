"""Explanations of the scores of a file's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from labelmill import tables
from labelmill.config import Config
from labelmill.labels.columns import with_ids
from labelmill.labels.predicting import Predictor
from labelmill_serving import InputError
from labelmill_serving.columns import as_shown, as_strings, feeds
from labelmill_serving.columns.column import values_of
from labelmill_serving.explaining import Explained, Explainer

SCHEMA = pa.schema(
    {
        "version": pa.string(),
        "sha256": pa.string(),
        "score": pa.float32(),
        "explained_class": pa.string(),
        "base_score": pa.float32(),
        "column": pa.string(),
        "word": pa.string(),
        "effect": pa.float64(),
    }
)


@dataclass(frozen=True)
class ExplainedRow:
    id: str  # or, in a file with no ids, its number from 1
    found: Explained
    values: dict[str, str]  # by column, as a person reads them


class FileExplainer:
    def __init__(self, config: Config, version: str | None) -> None:
        self._config = config
        self._predictor = Predictor.of(config, version)
        self._explainer = Explainer(config.repository, self._predictor.version)
        self.version = self._explainer.version
        self.sha256 = self._explainer.sha256

    def rows(self, files: list[str], only_id: str | None = None) -> Iterator[ExplainedRow]:
        """Every row of the files, or those with one id."""
        is_found = False
        for file in files:
            first_row = 1
            for table in self._predictor.read_file(file, self._config.data.encoding):
                for row in self._batch(table, file, first_row, only_id):
                    is_found = True
                    yield row
                first_row += len(table)
        if only_id is not None and not is_found:
            raise InputError(f"no row of {files[0]} has the id {only_id!r}. Check it, or leave it out to explain all.")

    def as_tables(self, rows: Iterable[ExplainedRow]) -> Iterator[pa.Table]:
        """A line for each column of each row, and then one for each of its words."""
        yield self._table("", [])
        for row in rows:
            shared = row.found.model_dump(include={"score", "explained_class", "base_score"})
            shared |= {"version": self.version, "sha256": self.sha256}
            yield self._table(row.id, [shared | part.model_dump() for part in [*row.found.columns, *row.found.words]])

    def _table(self, row_id: str, lines: list[dict[str, object]]) -> pa.Table:
        table = pa.Table.from_pylist(lines, SCHEMA)
        names = [name for name in SCHEMA.names if name != "explained_class" or self._predictor.scorer.classes]
        return with_ids(self._config.data.id, pa.repeat(row_id, len(table)), {name: table[name] for name in names})

    def _batch(self, table: pa.Table, file: str, first_row: int, only_id: str | None) -> Iterator[ExplainedRow]:
        columns = self._predictor.scorer.columns
        try:
            inputs = feeds(table, columns, first_row)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        id_column = tables.find_column(table, self._config.data.id)
        ids = as_strings(table[id_column]).to_pylist() if id_column else range(first_row, first_row + len(table))
        raw = values_of(table, columns)
        for place, row_id in enumerate(map(str, ids)):
            if only_id in (None, row_id):
                row = {name: values[place : place + 1] for name, values in inputs.items()}
                (found,) = self._explainer.explain(row, self._predictor.threshold)
                shown = {
                    column.name: as_shown(values[place : place + 1], column.kind)[0].as_py()
                    for column, values in zip(columns, raw, strict=True)
                }
                yield ExplainedRow(row_id, found, shown)
