"""Finds, checks and stores a day's files. The store is not touched until every check has passed."""

import datetime as dt
import itertools
import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.config.inputs import VoteTable
from labelmill.errors import UnreachableError
from labelmill.steps.ingest import classes, rereading
from labelmill.steps.ingest.ballot import Ballot
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.features import Features, feature_inputs, other_days_keys, read_features
from labelmill.steps.ingest.gold import GoldFile, enter_gold, gold_input, read_new_gold
from labelmill.steps.ingest.inputs import Input
from labelmill.steps.ingest.votes import read_votes, vote_inputs
from labelmill.store.calendar import StoredDay, stored_day
from labelmill.store.classes import ClassMap
from labelmill.store.day import GOLD_SCHEMA, INGEST, Ingested, Tally
from labelmill.store.exclusions import refuse_excluded
from labelmill.store.fingerprints import digest, fingerprint
from labelmill.store.ledger import ARRIVALS, labels_of
from labelmill.store.slots import Output, stored_days
from labelmill_serving import InputError
from labelmill_serving.columns import Kind

log = logging.getLogger(__name__)
RECENT_DAYS = 7
ROW_GROUP = 131_072


def missing_inputs(config: Config, date: dt.date) -> list[str]:
    """The required files, and the queries' rows, that have not arrived, as the config names them."""
    kinds = _kept_kinds(config, date, _earlier_days(config, date))
    return _awaited([*feature_inputs(config, date, kinds), *vote_inputs(config, date)])


def ingest(config: Config, date: dt.date | str) -> Output[Ingested]:
    """Read the day's features and votes into the store, and any gold that has arrived into the ledger."""
    date = parse_date(date)
    refuse_excluded(config, date)
    gold = read_new_gold(config, date)
    earlier = _earlier_days(config, date)
    features = feature_inputs(config, date, _kept_kinds(config, date, earlier))
    votes = [source for source in vote_inputs(config, date) if not (_is_optional(source) and source.awaited())]
    if absent := _awaited([*features, *votes]):
        enter_gold(config, date, gold, Tally())
        is_local = any(source.table.path and "://" not in source.table.path for source in [*features, *votes])
        where = f" in {config.folder}" if is_local else ""
        kept = " The gold that has arrived is kept for the next run." if gold else ""
        raise InputError(
            f"the files for {date} are missing: nothing matches {' or '.join(absent)}{where}. "
            f"Check the date, and data.features and data.votes in the config.{kept}"
        )

    content = _content(config, date, [*features, *votes])
    files = _Files(features, votes, gold, content)
    if first := rereading.of_day(config, date, content):
        return _store_as_first_read(config, first, date, files)
    return _store_day(config, config, date, files)


class _Files(NamedTuple):
    features: list[Input]
    votes: list[Input]
    gold: list[GoldFile]
    content: str


def _store_as_first_read(
    config: Config, first: rereading.FirstReading, date: dt.date, files: _Files
) -> Output[Ingested]:
    as_then = files._replace(votes=[replace(source, config=first.config) for source in files.votes])
    try:
        output = _store_day(config, first.config, date, as_then)
    except UnreachableError:
        raise
    except InputError as error:  # the other settings may only suit today's classes
        if not first.by_position:
            return _store_day(config, config, date, files)
        if INGEST.damaged(config, date):
            raise
        log.warning("%s stays as it was stored, since it cannot be read again under its own classes: %s", date, error)
        output = INGEST.require(config, date)
        enter_gold(config, date, files.gold, _all_votes(config, output.result))
    if first.by_position:
        log.warning("%s", rereading.note(config, date, f"The votes of {date}", first.config.data.classes))
    return output


def _store_day(config: Config, reading: Config, date: dt.date, files: _Files) -> Output[Ingested]:
    """`reading` is the config, with the classes that the day's votes are read under."""
    key = fingerprint(files.content, _settings(reading))
    if output := INGEST.cached(config, date, key):
        log.info("ingest: up to date")
        enter_gold(config, date, files.gold, _all_votes(config, output.result))
        return replace(output, result=output.result.model_copy(update={"gold": _days_gold(reading, date)[1]}))

    read = _read_day(reading, files.features, files.votes, _earlier_days(reading, date), files.content)
    enter_gold(config, date, files.gold, _all_votes(config, read.summary))
    return INGEST.produce(config, date, key, lambda folder: _write_day(reading, date, read, folder))


def _all_votes(config: Config, day: Ingested) -> Tally:
    return classes.all_votes(day, config.data.unvoted).moved(ClassMap.of(config).places(day.classes))


class _Read(NamedTuple):
    summary: Ingested
    features: Features  # in the table's order
    order: np.ndarray  # sorts them by key
    ballot: Ballot


def _awaited(inputs: list[Input]) -> list[str]:
    names = (source.awaited() for source in inputs if not _is_optional(source))
    return list(dict.fromkeys(filter(None, names)))


def _is_optional(source: Input) -> bool:
    return isinstance(source.table, VoteTable) and source.table.optional


def _earlier_days(config: Config, date: dt.date) -> list[StoredDay]:
    dates = [other for other in stored_days(config) if other < date][-RECENT_DAYS:]
    return [stored for other in dates if (stored := stored_day(config, other))]


def _kept_kinds(config: Config, date: dt.date, earlier: list[StoredDay]) -> dict[str, Kind]:
    """The kinds to read the day's values by: the latest day's before it, or for a first day, the next one's."""
    later = (stored_day(config, other) for other in stored_days(config) if other > date)
    for stored in itertools.chain(reversed(earlier), later):
        if stored and stored.standing == "passed" and stored.verdict:
            return stored.verdict.kinds
    return {}


def _settings(config: Config) -> list[object]:
    """What decides how the same rows are stored. Where they come from does not."""
    data = config.data
    origin = {"path", "sql", "connection"}
    shapes = [table.model_dump(exclude=origin) for table in [*data.feature_tables, *data.vote_tables]]
    general = data.model_dump(include={"id", "sources", "retired", "date", "encoding", "unvoted", "vote_values"})
    if data.classes:
        general |= {"classes": data.classes, "renamed": data.renamed}
    dropped = set(config.columns.ignore) - set(config.report.slices)
    return [shapes, general, config.columns.kinds(), sorted(config.columns.ignore), sorted(dropped)]


def _content(config: Config, date: dt.date, inputs: list[Input]) -> str:
    """A digest of the day's rows. Release 0.1.0's covered the gold too, and stands while all three are unchanged."""
    checksums = [source.checksums for source in inputs]
    content = digest([*checksums, []])
    stored = INGEST.find(config, date)
    if stored and stored.result.content != content and (gold := gold_input(config, date)):
        with_gold = digest([*checksums, list(gold.file_checksums.values())])
        if with_gold == stored.result.content:
            return with_gold
    return content


def _read_day(
    config: Config, features: list[Input], votes: list[Input], earlier: list[StoredDay], content: str
) -> _Read:
    faults = Faults()
    before = [stored.day.summary for stored in earlier]
    read = read_features(config, features, earlier, faults)
    order = np.argsort(read.keys)
    known_sources = list(before[-1].sources) if before else []
    ballot = read_votes(votes, read.keys[order], other_days_keys(features[0]), known_sources, faults)
    for source in [*features, *votes]:
        source.check_unchanged()
    summary = Ingested(
        content=content,
        rows=len(order),
        voted_rows=ballot.voted_rows(),
        columns=list(read.columns),
        sources={name: Tally.of(column) for name, column in ballot.by_name().items()},
        gold=Tally(),
        classes=config.data.classes,
        by_position=ballot.by_position,
        soft=sorted(ballot.soft),
        notes=list(dict.fromkeys(faults.notes)),
    )
    classes.check_votes(summary, before, config.data.unvoted, " and ".join(source.name for source in votes))
    return _Read(summary, read, order, ballot)


def _write_day(config: Config, date: dt.date, read: _Read, folder: Path) -> Ingested:
    gold, tally = _days_gold(config, date)
    rows = pa.table({"id": read.features.ids, "key": read.features.keys}).take(read.order)
    parts = {"rows": rows, "votes": pa.table(read.ballot.by_name()), "gold": gold}
    if read.ballot.soft:
        parts["soft"] = pa.table(read.ballot.soft)
    for name, part in parts.items():
        pq.write_table(part, folder / f"{name}.parquet")
    features = pa.table(read.features.columns)
    strings = [field.name for field in features.schema if field.type == pa.large_string()]
    with pq.ParquetWriter(folder / "features.parquet", features.schema, use_dictionary=strings) as writer:
        for start in range(0, len(read.order), ROW_GROUP):  # sorted a part at a time, so that there is no second copy
            writer.write_table(features.take(read.order[start : start + ROW_GROUP]))
    for note in read.summary.notes:
        log.warning("%s", note)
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
    gold = labels_of(entry, ClassMap.of(config)).select(GOLD_SCHEMA.names)
    labels = gold["label"].to_numpy()
    return gold.filter(labels >= 0), Tally.of(labels)
