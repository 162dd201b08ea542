"""Batch scores from the deployed model."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config import Config
from labelmill.tables.names import require_column
from labelmill.tables.writing import write_table
from labelmill_serving import InputError, Scorer
from labelmill_serving.columns import Column, as_strings
from labelmill_serving.repository import CATEGORIES_FILE, Categories

log = logging.getLogger(__name__)


def predict(config: Config, source: str | Path, output: str | Path, version: str | None = None) -> int:
    """Score a table, a batch at a time, and write each row's id, `score` and `version`.

    Args:
        config: The project.
        source: A file, folder, glob or URL of rows. It needs the id and the model's columns.
        output: A .csv, .tsv, .jsonl or .parquet file, or "-" for standard output. It appears whole or not at all.
        version: The version to score with. By default, the deployed one.

    Returns:
        The number of rows written.

    Example:
        >>> predict(load_config("flights-demo/labelmill.yaml"), "upcoming.csv", "scores.csv")  # doctest: +SKIP
        801
    """
    version = version or config.repository.require_deployed()
    scorer = config.repository.scorer(version)
    known = Categories.read(config.repository.folder(version) / CATEGORIES_FILE).known
    files = tables.locate(str(source), Path.cwd())
    if not files:
        raise InputError(f"there is no file {source}. Check its path.")
    if any(Path(file).resolve() == Path(output).resolve() for file in files):
        raise InputError(f"--output {output} is the input, which would be lost. Name another file.")
    ids_as_text = len(files) > 1  # files may differ in the id's type, and the output has one schema
    scored = (_score_file(file, config.data.id, scorer, version, known, ids_as_text) for file in files)
    return write_table(itertools.chain.from_iterable(scored), Path(output))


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
            _warn_of_unseen(file, table, scorer.columns, known)
        first_row += len(scores)
        as_text = ids_as_text or ids.type == pa.large_string()
        columns = [as_strings(ids) if as_text else ids, pa.array(scores), pa.repeat(version, len(scores))]
        yield pa.table(columns, names=[id_name, "score", "version"])


def _warn_of_unseen(file: str, table: pa.Table, columns: list[Column], known: dict[str, list[str]]) -> None:
    """Values that the model mostly does not know are more likely spelled another way than new."""
    kinds = {column.name: column.type for column in columns}
    for name, values in known.items():
        seen = kinds[name].clean(table[name]).fill_null("")
        unseen = seen.filter(pc.invert(pc.is_in(seen, pa.array([*values, ""], seen.type))))
        if unclear := kinds[name].doubt(unseen):
            log.warning("%s, column %r: %s", file, name, unclear)
        elif len(unseen) > len(seen) / 2 >= 5:
            log.warning(
                "%s, column %r: most values, such as %r, are unknown to the model, which knows ones such as %r.",
                file,
                name,
                unseen[0].as_py()[:60],
                values[0][:60],
            )
