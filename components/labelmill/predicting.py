"""Batch scores from the deployed model."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from labelmill import tables
from labelmill.config import Config
from labelmill.ingest.labels import require_column
from labelmill.writing import write_table
from labelmill_serving import InputError, Scorer
from labelmill_serving.columns import as_strings


def predict(config: Config, source: str | Path, output: str | Path, version: str | None = None) -> int:
    """Write the id, score and version of every row of `source`, a batch at a time. Returns how many."""
    version = version or config.repository.require_deployed()
    scorer = config.repository.scorer(version)
    files = tables.locate(str(source), Path.cwd())
    if not files:
        raise InputError(f"there is no file {source}. Check its path.")
    if any(Path(file).resolve() == Path(output).resolve() for file in files):
        raise InputError(f"--output {output} is the input, which would be lost. Name another file.")
    scored = (batch for file in files for batch in _score_file(file, config.data.id, scorer, version, len(files) > 1))
    return write_table(scored, Path(output))


def _score_file(file: str, id_name: str, scorer: Scorer, version: str, ids_as_text: bool) -> Iterator[pa.Table]:
    first_row = 1
    for table in tables.read_batches(file):
        table = tables.respell(table, [column.name for column in scorer.columns])
        ids = table[require_column(table, file, "id", id_name)]
        try:
            scores = scorer.score(table, first_row)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        first_row += len(scores)
        columns = [as_strings(ids) if ids_as_text else ids, pa.array(scores), pa.repeat(version, len(scores))]
        yield pa.table(columns, names=[id_name, "score", "version"])
