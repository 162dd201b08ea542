"""Batch scores from the deployed model."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config import Config
from labelmill.ingest.labels import require_column
from labelmill.kinds import doubt
from labelmill.writing import write_table
from labelmill_serving import InputError, Scorer
from labelmill_serving.columns import as_categories, as_strings
from labelmill_serving.repository import CATEGORIES_FILE, Categories

log = logging.getLogger(__name__)


def predict(config: Config, source: str | Path, output: str | Path, version: str | None = None) -> int:
    """Write the id, score and version of every row of `source`, a batch at a time. Returns how many."""
    version = version or config.repository.require_deployed()
    scorer = config.repository.scorer(version)
    known = Categories.read(config.repository.folder(version) / CATEGORIES_FILE).known
    files = tables.locate(str(source), Path.cwd())
    if not files:
        raise InputError(f"there is no file {source}. Check its path.")
    if any(Path(file).resolve() == Path(output).resolve() for file in files):
        raise InputError(f"--output {output} is the input, which would be lost. Name another file.")
    scored = (
        batch for file in files for batch in _score_file(file, config.data.id, scorer, version, known, len(files) > 1)
    )
    return write_table(scored, Path(output))


def _score_file(
    file: str, id_name: str, scorer: Scorer, version: str, known: dict[str, list[str]], ids_as_text: bool
) -> Iterator[pa.Table]:
    first_row = 1
    for table in tables.read_batches(file, [id_name]):
        table = tables.respell(table, [column.name for column in scorer.columns])
        ids = table[require_column(table, file, "id", id_name)]
        try:
            scores = scorer.score(table, first_row)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        if first_row == 1:
            _warn_of_unseen(file, table, known)
        first_row += len(scores)
        as_text = ids_as_text or ids.type == pa.large_string()
        columns = [as_strings(ids) if as_text else ids, pa.array(scores), pa.repeat(version, len(scores))]
        yield pa.table(columns, names=[id_name, "score", "version"])


def _warn_of_unseen(file: str, table: pa.Table, known: dict[str, list[str]]) -> None:
    """Values that the model mostly does not know are more likely spelled another way than new."""
    for name, values in known.items():
        seen = as_categories(table[name])
        unseen = seen.filter(pc.invert(pc.is_in(seen, pa.array([*values, ""], seen.type))))
        if unclear := doubt(pa.chunked_array([unseen])):
            log.warning("%s, column %r: %s", file, name, unclear)
        elif len(unseen) > len(seen) / 2 >= 5:
            log.warning(
                "%s, column %r: most values, such as %r, are unknown to the model, which knows ones such as %r.",
                *(file, name, unseen[0].as_py()[:60], values[0][:60]),
            )
