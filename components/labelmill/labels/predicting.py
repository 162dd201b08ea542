"""Batch scores from the deployed model."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.config import Config
from labelmill.config.schema import Data
from labelmill.labels.columns import with_ids
from labelmill.tables.names import require_column
from labelmill.tables.numbers import NumberReader
from labelmill.tables.records import PRINTED
from labelmill.tables.writing import write_table
from labelmill_serving import InputError, Scorer
from labelmill_serving.columns import Column, as_strings
from labelmill_serving.columns.column import LEGACY_CLEANING, values_of
from labelmill_serving.outputs import LABEL, SCORE, outputs
from labelmill_serving.repository import CATEGORIES_FILE, Categories

log = logging.getLogger(__name__)


def predict(config: Config, source: str | Path, output: str | Path, version: str | None = None) -> int:
    """Score a table, a batch at a time, and write each row's id, `score` and `version`.

    A model with named classes adds `label`. One with more than two adds `score_<class>`, and `score` is the label's.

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
    categories = Categories.read(config.repository.folder(version) / CATEGORIES_FILE)
    files = tables.locate(str(source), Path.cwd())
    if not files:
        raise InputError(f"there is no file {source}. Check its path.")
    if any(Path(file).resolve() == Path(output).resolve() for file in files):
        raise InputError(f"--output {output} is the input, which would be lost. Name another file.")
    ids_as_text = len(files) > 1  # files may differ in the id's type, and the output has one schema
    scored = (_score_file(file, config.data, scorer, version, categories, ids_as_text) for file in files)
    return write_table(itertools.chain.from_iterable(scored), Path(output))


def _score_file(
    file: str, data: Data, scorer: Scorer, version: str, categories: Categories, ids_as_text: bool
) -> Iterator[pa.Table]:
    first_row = 1
    names = [column.name for column in scorer.columns]
    for table in _read(file, data, scorer.columns):
        table = tables.respell(table, names)
        ids = table[require_column(table, file, "id", data.id)]
        try:
            scores = scorer.score(table, first_row)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        if first_row == 1:
            _warn_of_unseen(file, table, scorer.columns, categories)
        first_row += len(scores)
        as_text = ids_as_text or not (pa.types.is_integer(ids.type) or pa.types.is_floating(ids.type))
        found = outputs(scores, scorer.classes)
        columns = {SCORE: pa.array(found.pop(SCORE)), "version": pa.repeat(version, len(scores))}
        columns |= {name: pa.array(values, pa.string() if name == LABEL else None) for name, values in found.items()}
        yield with_ids(data.id, as_strings(ids) if as_text else ids, columns)


def _read(file: str, data: Data, columns: list[Column]) -> Iterator[pa.Table]:
    """The file's rows, read as the model's training files were."""
    is_legacy = columns[0].cleaning == LEGACY_CLEANING
    kinds = {column.name: PRINTED if is_legacy else column.kind for column in columns}
    batches = tables.read_batches(file, [data.id], encoding=data.encoding, kinds=kinds, guess_numbers=False)
    if not is_legacy:
        return batches
    # Whatever its kind, a column lost its decimal commas if it held nothing but numbers.
    numbers = NumberReader(file, [data.id], kinds={}, guess=True)
    return (numbers.read(table, guessable=set(table.column_names), typed=True) for table in batches)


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
