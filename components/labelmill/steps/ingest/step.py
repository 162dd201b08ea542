"""Finds, checks and stores a day's files. The store is not touched until every check has passed."""

import datetime as dt
import difflib
import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill import tables
from labelmill.config import Config
from labelmill.config.dates import fill_date, parse_date
from labelmill.errors import UnreachableError
from labelmill.steps.ingest import classes, labels
from labelmill.steps.ingest.files import content_of, name_of
from labelmill.steps.ingest.gold import enter_gold, read_new_gold
from labelmill.store.day import GOLD_SCHEMA, INGEST, Ingested, Tally
from labelmill.store.exclusions import refuse_excluded
from labelmill.store.fingerprints import fingerprint
from labelmill.store.keys import keys_of
from labelmill.store.ledger import ARRIVALS, labels_of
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
    """Read the day's features and votes into the store, and any gold that has arrived into the ledger."""
    date = parse_date(date)
    refuse_excluded(config, date)
    gold = read_new_gold(config, date)
    if absent := missing_inputs(config, date):
        enter_gold(config, date, gold, Tally())
        where = "" if "://" in absent[0] else f" in {config.folder}"
        kept = " The gold that has arrived is kept for the next run." if gold else ""
        raise InputError(
            f"the files for {date} are missing: nothing matches {' or '.join(absent)}{where}. "
            f"Check the date, and data.features and data.votes in the config.{kept}"
        )

    data = config.data
    features = tables.locate(fill_date(data.features, date), config.folder)
    votes = tables.locate(fill_date(data.votes, date), config.folder)
    content = _content(config, date, features, votes)
    settings = [data.id, data.sources, data.vote_values, data.unvoted, config.columns, _dropped(config)]
    if data.retired:
        settings.append(data.retired)
    key = fingerprint(content, *settings)
    if output := INGEST.cached(config, date, key):
        log.info("ingest: up to date")
        enter_gold(config, date, gold, classes.all_votes(output.result, data.unvoted))
        return replace(output, result=output.result.model_copy(update={"gold": _days_gold(config, date)[1]}))

    read = _read_day(config, date, features, votes, content)
    enter_gold(config, date, gold, classes.all_votes(read.summary, data.unvoted))
    return INGEST.produce(config, date, key, lambda folder: _write_day(config, date, read, folder))


class _Read(NamedTuple):
    summary: Ingested
    rows: pa.Table  # the ids and their keys, sorted
    features: pa.Table  # in the file's order
    order: np.ndarray  # sorts the features
    votes: dict[str, np.ndarray]


def _content(config: Config, date: dt.date, features: list[str], votes: list[str]) -> str:
    """A digest of the day's files. Release 0.1.0's covered the gold too, and stands while all three are unchanged."""
    content = content_of(features, votes, [])
    stored = INGEST.find(config, date)
    if stored and stored.result.content != content and config.data.gold:
        gold = tables.locate(fill_date(config.data.gold, date), config.folder)
        if gold and content_of(features, votes, gold) == stored.result.content:
            return stored.result.content
    return content


def _read_day(config: Config, date: dt.date, features: list[str], votes: list[str], content: str) -> _Read:
    data = config.data
    dates = [other for other in stored_days(config) if other < date][-RECENT_DAYS:]
    earlier = [found.result for other in dates if (found := INGEST.find(config, other))]
    rows, table, order = _read_features(config, features, earlier)
    cast = tables.respell(_read_rows(votes, [data.id, "id", "task"]), earlier[-1].sources if earlier else [])
    by_source = labels.read_votes(cast, name_of(votes), data, rows["key"].to_numpy())
    if _content(config, date, features, votes) != content:
        raise UnreachableError(
            f"the files for {date} changed while they were read. Run this again once they are whole."
        )
    summary = Ingested(
        content=content,
        rows=len(rows),
        voted_rows=int(np.any([column >= 0 for column in by_source.values()], axis=0).sum()),
        columns=table.column_names,
        sources={name: Tally.of(column) for name, column in by_source.items()},
        gold=Tally(),
    )
    classes.check_votes(summary, earlier, data.unvoted, name_of(votes))
    return _Read(summary, rows, table, order, by_source)


def _write_day(config: Config, date: dt.date, read: _Read, folder: Path) -> Ingested:
    gold, tally = _days_gold(config, date)
    for name, part in {"rows": read.rows, "votes": pa.table(read.votes), "gold": gold}.items():
        pq.write_table(part, folder / f"{name}.parquet")
    schema = read.features.schema
    strings = [field.name for field in schema if field.type == pa.large_string()]
    with pq.ParquetWriter(folder / "features.parquet", schema, use_dictionary=strings) as writer:
        for start in range(0, len(read.order), ROW_GROUP):  # sorted a part at a time, so that there is no second copy
            writer.write_table(read.features.take(read.order[start : start + ROW_GROUP]))
    summary = read.summary.model_copy(update={"gold": tally})
    log.info(
        "ingest: %d rows, %d columns, %d sources, %d gold labels",
        summary.rows,
        len(summary.columns),
        len(summary.sources),
        tally.total,
    )
    return summary


def _days_gold(config: Config, date: dt.date) -> tuple[pa.Table, Tally]:
    entry = None if ARRIVALS.damaged(config, date) else ARRIVALS.find(config, date)
    if entry is None:
        return GOLD_SCHEMA.empty_table(), Tally()
    return labels_of(entry).select(GOLD_SCHEMA.names), entry.result.tally


def _read_features(config: Config, files: list[str], earlier: list[Ingested]) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """The ids with their keys, sorted; the features; and the order that sorts those, whatever the file's was."""
    file = name_of(files)
    named = config.columns.named() + config.report.slices
    known = named + config.data.sources + (earlier[-1].columns if earlier else [])
    read = tables.read_table(files, [config.data.id], encoding=config.data.encoding, kinds=config.columns.kinds())
    table = tables.respell(tables.without_index(read, [config.data.id, *known]), known)
    if not table.num_rows:
        raise InputError(f"{file} is empty: it has a header and no rows. Write the file again.")
    id_column = require_column(table, file, "id", config.data.id)
    row_ids = ids.read_ids(table, id_column, file)
    if row_ids[-1].as_py().lower() in ("total", "totals", "grand total", "sum"):
        log.warning("%s: the last row's id is %r. If it sums the others, remove it.", file, row_ids[-1].as_py())
    keys = keys_of(row_ids)
    labels.refuse_repeats(row_ids, keys, file, id_column, "Keep one row for each id in a day.")
    declared = config.columns.kinds()  # a feature may share its name with a rule in another file
    retired = [name for name in table.column_names if config.data.is_retired(name) and name not in declared]
    not_features = {id_column, *_dropped(config), *config.data.sources, *retired}
    names = sorted(set(table.column_names) - not_features, key=tables.by_name)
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
        raise InputError(f"{name_of(files)} is empty: it has a header and no rows. Write the file again.")
    return table
