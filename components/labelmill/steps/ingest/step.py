"""Finds, checks and stores a day's files. The store is not touched until every check has passed."""

import datetime as dt
import difflib
import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill import tables
from labelmill.config import Config
from labelmill.config.dates import fill_date, parse_date
from labelmill.errors import UnreachableError
from labelmill.steps.ingest import classes, labels
from labelmill.store.day import GOLD_SCHEMA, INGEST, Ingested, Tally
from labelmill.store.fingerprints import digest, fingerprint
from labelmill.store.keys import keys_of
from labelmill.store.slots import Output, stored_days
from labelmill.tables import ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError

log = logging.getLogger(__name__)
RECENT_DAYS = 7
ROW_GROUP = 131_072


def missing_inputs(config: Config, date: dt.date) -> list[str]:
    """The required files that have not arrived, as the config names them."""
    patterns = (fill_date(pattern, date) for pattern in (config.data.features, config.data.votes))
    return [pattern for pattern in patterns if not tables.locate(pattern, config.folder)]


def ingest(config: Config, date: dt.date | str) -> Output[Ingested]:
    """Read the day's features, votes and gold into the store."""
    date = parse_date(date)
    data = config.data
    if absent := missing_inputs(config, date):
        where = "" if "://" in absent[0] else f" in {config.folder}"
        raise InputError(
            f"the files for {date} are missing: nothing matches {' or '.join(absent)}{where}. "
            "Check the date, and data.features and data.votes in the config."
        )
    features = tables.locate(fill_date(data.features, date), config.folder)
    votes = tables.locate(fill_date(data.votes, date), config.folder)
    gold = tables.locate(fill_date(data.gold, date), config.folder) if data.gold else []
    content = _content(features, votes, gold)
    key = fingerprint(content, data.id, data.sources, data.vote_values, data.unvoted, config.columns, _dropped(config))
    if output := INGEST.cached(config, date, key):
        log.info("ingest: up to date")
        return output

    dates = [other for other in stored_days(config) if other < date][-RECENT_DAYS:]
    earlier = [found.result for other in dates if (found := INGEST.find(config, other))]
    rows, table, order = _read_features(config, features, earlier)
    cast = tables.respell(_read_rows(votes, [data.id, "id", "task"]), earlier[-1].sources if earlier else [])
    by_source = labels.read_votes(cast, _name(votes), data, rows["key"].to_numpy())
    del cast
    truth = GOLD_SCHEMA.empty_table()
    if gold:
        # Row numbers only identify the rows of the features' own file.
        id_names = ["id"] if data.id == tables.ROW_NUMBER and gold != features else [data.id, "id"]
        truth = labels.read_gold(tables.read_table(gold, id_names), _name(gold), data, date)
    if _content(features, votes, gold) != content:
        raise UnreachableError(
            f"the files for {date} changed while they were read. Run this again once they are whole."
        )
    summary = Ingested(
        content=content,
        rows=len(rows),
        voted_rows=int(np.any([cast >= 0 for cast in by_source.values()], axis=0).sum()),
        columns=table.column_names,
        sources={name: Tally.of(cast) for name, cast in by_source.items()},
        gold=Tally.of(truth["label"].to_numpy()),
    )
    classes.check_votes(summary, earlier, data.unvoted, _name(votes))
    classes.check_gold(summary, earlier, data.unvoted, _name(gold))

    def write(folder: Path) -> Ingested:
        for name, part in {"rows": rows, "votes": pa.table(by_source), "gold": truth}.items():
            pq.write_table(part, folder / f"{name}.parquet")
        strings = [field.name for field in table.schema if field.type == pa.large_string()]
        with pq.ParquetWriter(folder / "features.parquet", table.schema, use_dictionary=strings) as writer:
            for start in range(0, len(order), ROW_GROUP):  # sorted a part at a time, so that there is no second copy
                writer.write_table(table.take(order[start : start + ROW_GROUP]))
        return summary

    log.info(
        "ingest: %d rows, %d columns, %d sources, %d gold labels",
        summary.rows,
        len(summary.columns),
        len(summary.sources),
        summary.gold.total,
    )
    return INGEST.produce(config, date, key, write)


def _read_features(config: Config, files: list[str], earlier: list[Ingested]) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """The ids with their keys, sorted; the features; and the order that sorts those, whatever the file's was."""
    file = _name(files)
    named = config.columns.named() + config.report.slices
    known = named + config.data.sources + (earlier[-1].columns if earlier else [])
    table = tables.respell(_read_rows(files, [config.data.id], known), known)
    id_column = require_column(table, file, "id", config.data.id)
    row_ids = ids.read_ids(table, id_column, file)
    if row_ids[-1].as_py().lower() in ("total", "totals", "grand total", "sum"):
        log.warning("%s: the last row's id is %r. If it sums the others, remove it.", file, row_ids[-1].as_py())
    keys = keys_of(row_ids)
    labels.refuse_repeats(row_ids, keys, file, id_column, "Keep one row for each id in a day.")
    names = sorted(set(table.column_names) - {id_column, *_dropped(config), *config.data.sources}, key=tables.by_name)
    if not set(names) - set(config.columns.ignore):
        raise InputError(f"{file} has no feature columns besides {id_column!r}. Add some.")
    # Later on, a declared column that goes missing is a broken schema, and validation's concern.
    if not earlier and (unknown := sorted(set(named) - set(table.column_names))):
        close = difflib.get_close_matches(unknown[0], table.column_names, n=1)
        raise InputError(
            f"the config names the column {unknown[0]!r}, and {file} has no such column. "
            + (f"Did you mean {close[0]!r}?" if close else "Remove it from the config.")
        )
    order = np.argsort(keys)
    for name in names:  # Arrow joins a column's chunks for every `take`, unless that is done once
        table = table.set_column(table.column_names.index(name), name, table[name].combine_chunks())
    return pa.table({"id": row_ids.take(order), "key": keys[order]}), table.select(names), order


def _dropped(config: Config) -> list[str]:
    """Ignored columns are not stored, unless the report slices by them."""
    return [name for name in config.columns.ignore if name not in config.report.slices]


def _read_rows(files: list[str], keys: list[str], known: Iterable[str] = ()) -> pa.Table:
    table = tables.without_index(tables.read_table(files, keys), [*keys, *known])
    if not table.num_rows:
        raise InputError(f"{_name(files)} is empty: it has a header and no rows. Write the file again.")
    return table


def _name(files: list[str]) -> str:
    return ", ".join(files) if len(files) < 3 else f"{files[0]} and {len(files) - 1} more files"


def _content(*groups: list[str]) -> str:
    return digest([[_sha256(file) for file in files] for files in groups])


def _sha256(file: str) -> str:
    running = hashlib.sha256()
    with tables.open_file(file) as stream:
        while block := stream.read(1 << 22):
            running.update(block)
    return running.hexdigest()
