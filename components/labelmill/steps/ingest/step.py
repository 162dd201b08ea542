"""Finds, checks and stores a day's files. The store is not touched until every check has passed."""

import datetime as dt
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
from labelmill.rules.columns import RuleError
from labelmill.rules.rule_set import RuleSet
from labelmill.steps.ingest import classes, rereading, rules
from labelmill.steps.ingest.ballot import Ballot
from labelmill.steps.ingest.day_files import write_rows
from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.features import (
    Features,
    feature_inputs,
    keeps_ignored_columns,
    other_days_keys,
    read_features,
)
from labelmill.steps.ingest.gold import GoldFile, enter_gold, gold_input, read_new_gold
from labelmill.steps.ingest.inputs import Input, content_of
from labelmill.steps.ingest.votes import read_votes, vote_inputs
from labelmill.store.calendar import StoredDay, is_past, kept_kinds, recent_days
from labelmill.store.classes import ClassMap
from labelmill.store.day import GOLD_SCHEMA, INGEST, VOTES_FILE, Day, Ingested, Tally
from labelmill.store.exclusions import refuse_excluded
from labelmill.store.fingerprints import digest, fingerprint
from labelmill.store.ledger import ARRIVALS, labels_of
from labelmill.store.rule_votes import Cast, with_votes
from labelmill.store.slots import Output
from labelmill_serving import InputError

log = logging.getLogger(__name__)


def missing_inputs(config: Config, date: dt.date) -> list[str]:
    """The required files, and the queries' rows, that have not arrived, as the config names them."""
    kinds = kept_kinds(config, date)
    return _awaited([*feature_inputs(config, date, kinds), *vote_inputs(config, date)])


def ingest(config: Config, date: dt.date | str, *, catching_up: bool = False) -> Output[Ingested]:
    """Read the day's features and votes into the store, apply the config's rules, and enter any gold in the ledger.

    A rule abstains if its column is absent from a day that has later ones, or that is read for `catching_up`.
    """
    date = parse_date(date)
    refuse_excluded(config, date)
    rule_set = RuleSet(config)
    rules.require_sources(config, rule_set)
    gold = read_new_gold(config, date)
    features, votes = _inputs(config, date)
    if absent := _awaited([*features, *votes]):
        enter_gold(config, date, gold, Tally())
        is_local = any(source.table.path and "://" not in source.table.path for source in [*features, *votes])
        where = f" in {config.folder}" if is_local else ""
        kept = " The gold that has arrived is kept for the next run." if gold else ""
        keys = "data.features and data.votes" if config.data.vote_tables else "data.features"
        raise InputError(
            f"the files for {date} are missing: nothing matches {' or '.join(absent)}{where}. "
            f"Check the date, and {keys} in the config.{kept}"
        )

    content = _content(config, date, [*features, *votes])
    files = _Files(features, votes, gold, content, rule_set, catching_up or is_past(config, date))
    if first := rereading.of_day(config, date, content):
        return _store_as_first_read(config, first, date, files)
    return _store_day(config, config, date, files)


def could_add_ignored_columns(config: Config, date: dt.date) -> bool:
    """Whether a day was stored before the project had rules, and its files are still as they were then."""
    stored = INGEST.find(config, date) if keeps_ignored_columns(config) else None
    if stored is None or stored.result.ignored is not None:
        return False
    try:
        features, votes = _inputs(config, date)
        return (
            not _awaited([*features, *votes]) and _content(config, date, [*features, *votes]) == stored.result.content
        )
    except InputError:
        return False


def _inputs(config: Config, date: dt.date) -> tuple[list[Input], list[Input]]:
    """The tables of features, and those of votes but for the optional ones that are absent."""
    votes = [source for source in vote_inputs(config, date) if not (_is_optional(source) and source.awaited())]
    return feature_inputs(config, date, kept_kinds(config, date)), votes


class _Files(NamedTuple):
    features: list[Input]
    votes: list[Input]
    gold: list[GoldFile]
    content: str
    rules: RuleSet
    is_past: bool


def _store_as_first_read(
    config: Config, first: rereading.FirstReading, date: dt.date, files: _Files
) -> Output[Ingested]:
    as_then = files._replace(votes=[replace(source, config=first.config) for source in files.votes])
    try:
        output = _store_day(config, first.config, date, as_then)
    except (UnreachableError, RuleError):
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
    """`reading` is the config, with the classes that the day's votes are read under.

    The result counts the votes of the config's rules too, which are stored apart from the files' own.
    """
    key = fingerprint(files.content, _settings(reading))
    if output := INGEST.cached(config, date, key):
        log.info("ingest: up to date")
        summary = _with_stored_rules(config, date, files, output)
        enter_gold(config, date, files.gold, _all_votes(config, summary))
        return replace(output, result=summary.model_copy(update={"gold": _days_gold(reading, date)[1]}))

    read = _read_day(reading, files, recent_days(reading, date))
    summary = read.summary
    cast = Cast({}, {})
    if files.rules.rules:
        names = " and ".join(source.name for source in files.features)
        cast = rules.cast_on(files.rules, read.features, read.order, kept_kinds(config, date), names, files.is_past)
        summary = rules.summary_with(config, summary, read.ballot, cast)
    _check_votes(config if files.rules.rules else reading, date, files, summary)
    enter_gold(config, date, files.gold, _all_votes(config, summary))
    output = INGEST.produce(config, date, key, lambda folder: _write_day(reading, date, read, folder))
    files.rules.keep(date, output.fingerprint, cast)
    summary = summary.model_copy(update={"gold": output.result.gold})
    log.info(
        "ingest: %d rows, %d columns, %d sources, %d gold labels",
        summary.rows,
        len(summary.columns),
        len(summary.sources),
        summary.gold.total,
    )
    return replace(output, result=summary)


def _with_stored_rules(config: Config, date: dt.date, files: _Files, output: Output[Ingested]) -> Ingested:
    """The files are as they were, but the rules may not be."""
    if not config.rules:
        return output.result
    day = Day(date, output.folder, output.result).under(ClassMap.of(config))
    summary = with_votes(day, files.rules.apply(day, kept_kinds(config, date), files.is_past)).summary
    _check_votes(config, date, files, summary)
    return summary


def _check_votes(config: Config, date: dt.date, files: _Files, summary: Ingested) -> None:
    """A past day on which today's rules find little is still stored, for the rules of tomorrow."""
    if files.rules.rules and files.is_past and not files.votes:
        return
    before = [rules.as_validated(config, stored).summary for stored in recent_days(config, date)]
    names = [source.name for source in files.votes] + (["the config's rules"] if files.rules.rules else [])
    classes.check_votes(summary, before, config.data.unvoted, " and ".join(names), bool(files.rules.rules))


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


def _settings(config: Config) -> list[object]:
    """What decides how the same rows are stored. Where they come from does not."""
    data = config.data
    origin = {"path", "sql", "connection"}
    shapes = [table.model_dump(exclude=origin) for table in [*data.feature_tables, *data.vote_tables]]
    general = data.model_dump(include={"id", "sources", "retired", "date", "encoding", "unvoted", "vote_values"})
    if data.classes:
        general |= {"classes": data.classes, "renamed": data.renamed}
    dropped = set(config.columns.ignore) - set(config.report.slices)
    for_rules = ["ignored columns"] if keeps_ignored_columns(config) else []
    return [shapes, general, config.columns.kinds(), sorted(config.columns.ignore), sorted(dropped), *for_rules]


def _content(config: Config, date: dt.date, inputs: list[Input]) -> str:
    """A digest of the day's rows. Release 0.1.0's covered the gold too, and stands while all three are unchanged."""
    checksums = [source.checksums for source in inputs]
    content = content_of(inputs)
    stored = INGEST.find(config, date)
    if stored and stored.result.content != content and (gold := gold_input(config, date)):
        with_gold = digest([*checksums, list(gold.file_checksums.values())])
        if with_gold == stored.result.content:
            return with_gold
    return content


def _read_day(config: Config, files: _Files, earlier: list[StoredDay]) -> _Read:
    features = files.features
    votes = files.votes
    faults = Faults()
    before = [stored.day.summary for stored in earlier]
    read = read_features(config, features, earlier, faults)
    order = np.argsort(read.keys)
    known_sources = list(before[-1].sources) if before else []
    ballot = read_votes(votes, read.keys[order], other_days_keys(features[0]), known_sources, faults, files.rules.rules)
    for source in [*features, *votes]:
        source.check_unchanged()
    summary = Ingested(
        content=files.content,
        rows=len(order),
        voted_rows=int(ballot.voted(ballot.sources).sum()),
        columns=list(read.columns),
        ignored=list(read.ignored) if keeps_ignored_columns(config) else None,
        sources=ballot.tallies(),
        gold=Tally(),
        classes=config.data.classes,
        by_position=ballot.by_position,
        soft=sorted(ballot.soft),
        notes=list(dict.fromkeys(faults.notes)),
    )
    return _Read(summary, read, order, ballot)


def _write_day(config: Config, date: dt.date, read: _Read, folder: Path) -> Ingested:
    gold, tally = _days_gold(config, date)
    pq.write_table(gold, folder / "gold.parquet")
    read.ballot.write(folder / VOTES_FILE)
    write_rows(read.features, read.order, folder)
    for note in read.summary.notes:
        log.warning("%s", note)
    return read.summary.model_copy(update={"gold": tally})


def _days_gold(config: Config, date: dt.date) -> tuple[pa.Table, Tally]:
    entry = None if ARRIVALS.damaged(config, date) else ARRIVALS.find(config, date)
    if entry is None:
        return GOLD_SCHEMA.empty_table(), Tally()
    gold = labels_of(entry, ClassMap.of(config)).select(GOLD_SCHEMA.names)
    labels = gold["label"].to_numpy()
    return gold.filter(labels >= 0), Tally.of(labels)
