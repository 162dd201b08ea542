"""Finds, checks and stores a day's files. The store is not touched until every check has passed."""

import datetime as dt
import difflib
import hashlib
import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill import ids, tables
from labelmill.config import Config
from labelmill.days import parse_date
from labelmill.ingest import classes, labels
from labelmill.ingest.day import GOLD_SCHEMA, INGEST, Ingested, Tally
from labelmill.store import Output, digest, fingerprint, stored_days
from labelmill_serving import InputError

log = logging.getLogger(__name__)
RECENT_DAYS = 7
ROW_GROUP = 131_072


def missing_inputs(config: Config, date: dt.date) -> list[str]:
    """The required files that have not arrived, as the config names them."""
    patterns = (_for_day(pattern, date) for pattern in (config.data.features, config.data.votes))
    return [pattern for pattern in patterns if not tables.locate(pattern, config.folder)]


def ingest(config: Config, date: dt.date | str) -> Output[Ingested]:
    """Read the day's features, votes and gold into the store."""
    date, data = parse_date(date), config.data
    if absent := missing_inputs(config, date):
        where = "" if "://" in absent[0] else f" in {config.folder}"
        raise InputError(
            f"the files for {date} are missing: nothing matches {' or '.join(absent)}{where}. "
            "Check the date, and data.features and data.votes in the config."
        )
    features, votes, gold = (
        tables.locate(_for_day(pattern, date), config.folder) if pattern else []
        for pattern in (data.features, data.votes, data.gold)
    )
    content = digest([[_sha256(file) for file in files] for files in (features, votes, gold)])
    key = fingerprint(content, data.id, data.vote_values, data.unvoted, config.columns, _dropped(config))
    if output := INGEST.cached(config, date, key):
        log.info("ingest: up to date")
        return output

    dates = [other for other in stored_days(config) if other < date][-RECENT_DAYS:]
    earlier = [found.result for other in dates if (found := INGEST.find(config, other))]
    rows, table = _read_features(config, features, earlier)
    by_source = labels.read_votes(_read_rows(votes), _name(votes), data, rows["key"].to_numpy())
    truth = labels.read_gold(tables.read_table(gold), _name(gold), data, date) if gold else GOLD_SCHEMA.empty_table()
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
        for name, part in {"rows": rows, "features": table, "votes": pa.table(by_source), "gold": truth}.items():
            pq.write_table(part, folder / f"{name}.parquet", row_group_size=ROW_GROUP)
        return summary

    log.info(
        "ingest: %d rows, %d columns, %d sources, %d gold labels",
        *(summary.rows, len(summary.columns), len(summary.sources), summary.gold.total),
    )
    return INGEST.produce(config, date, key, write)


def _read_features(config: Config, files: list[str], earlier: list[Ingested]) -> tuple[pa.Table, pa.Table]:
    """The ids with their keys, and the features, both in an order that does not depend on the file's."""
    file, named = _name(files), config.columns.named() + config.report.slices
    table = tables.respell(_read_rows(files), named + (earlier[-1].columns if earlier else []))
    id_column = labels.require_column(table, file, "id", config.data.id)
    row_ids = ids.read_ids(table, id_column, file)
    keys = ids.keys(row_ids)
    labels.refuse_repeats(row_ids, keys, file, id_column, "Keep one row for each id in a day.")
    names = sorted(set(table.column_names) - {id_column, *_dropped(config)})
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
    return pa.table({"id": row_ids.take(order), "key": keys[order]}), table.select(names).take(order)


def _dropped(config: Config) -> list[str]:
    """Ignored columns are not stored, unless the report slices by them."""
    return [name for name in config.columns.ignore if name not in config.report.slices]


def _read_rows(files: list[str]) -> pa.Table:
    table = tables.read_table(files)
    if not table.num_rows:
        raise InputError(f"{_name(files)} is empty: it has a header and no rows. Write the file again.")
    return table


def _for_day(pattern: str, date: dt.date) -> str:
    return pattern.replace("{date}", date.isoformat())


def _name(files: list[str]) -> str:
    return ", ".join(files) if len(files) < 3 else f"{files[0]} and {len(files) - 1} more files"


def _sha256(file: str) -> str:
    running = hashlib.sha256()
    with tables.open_file(file) as stream:
        while block := stream.read(1 << 22):
            running.update(block)
    return running.hexdigest()
