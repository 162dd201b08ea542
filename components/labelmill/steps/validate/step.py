"""Runs the checks on an ingested day, stores the verdict, and takes an operator's `accept`."""

import datetime as dt
import logging
from pathlib import Path
from typing import NamedTuple

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.steps.validate import votes
from labelmill.steps.validate.columns import check_columns
from labelmill.steps.validate.tfdv import MIN_DRIFT_ROWS, check_with_tfdv
from labelmill.store.day import INGEST, Day
from labelmill.store.fingerprints import fingerprint
from labelmill.store.slots import Output, day_folder, stored_days
from labelmill.store.verdict import VALIDATE, Finding, Verdict, warn
from labelmill.store.window import LATE_GOLD_DAYS, Window
from labelmill_serving import InputError
from labelmill_serving.columns import Kind
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository.files import Document

log = logging.getLogger(__name__)
REFERENCE_DAYS = 7
LOGGED_FINDINGS = 8


class Acceptance(Document):
    content: str  # only these files are accepted


class _Passed(NamedTuple):
    day: Day
    ingest: str
    verdict: Verdict


def validate(config: Config, date: dt.date | str) -> Output[Verdict]:
    """Check the day. A verdict that blocks is returned like any other."""
    date = parse_date(date)
    ingested = INGEST.require(config, date)
    day = Day(date, ingested.folder, ingested.result)
    earlier = _passed_before(config, date)
    start = date - dt.timedelta(config.data.window_days - 1)
    recent = [passed for passed in earlier if passed.day.date >= start]
    reach = start - dt.timedelta(LATE_GOLD_DAYS)
    older = [passed for passed in earlier if config.data.gold and reach <= passed.day.date < start]
    window = {passed.day.date: passed.ingest for passed in recent} | {date: ingested.fingerprint}
    usual = _since_acceptance(earlier[-REFERENCE_DAYS:])
    accepted = _is_accepted(config, day)

    def work(folder: Path) -> Verdict:
        kinds, version, reference, findings = _check_features(config, day, usual, folder)
        findings += _check_votes(config, day, [passed.day for passed in usual])
        findings += _check_gold(day, [passed.day for passed in older + recent])
        return Verdict(
            findings=sorted(_once_each(findings), key=lambda finding: not finding.blocks),
            accepted=accepted,
            kinds=kinds,
            tfdv=version,
            reference=reference,
            window=window,
            older={passed.day.date: passed.ingest for passed in older},
        )

    compared = [(passed.ingest, passed.verdict.kinds) for passed in usual]
    key = fingerprint(window, [passed.ingest for passed in older], compared, accepted, config.validation)
    output = VALIDATE.produce(config, date, key, work)
    _log_findings(output.result)
    return output


def record_acceptance(config: Config, date: dt.date) -> None:
    """Mark a blocked day's files as accepted. It passes when it is next validated."""
    verdict = VALIDATE.find(config, date)
    ingested = INGEST.find(config, date)
    if verdict is None or ingested is None or verdict.result.window[date] != ingested.fingerprint:
        raise InputError(f"{date} has not been validated. Run `labelmill run --date {date}` first.")
    if not verdict.result.blocking and not verdict.result.accepted:
        raise InputError(f"{date} is not blocked, so there is nothing to accept.")
    Acceptance(content=ingested.result.content).write(day_folder(config, date) / "accepted.json")


def _is_accepted(config: Config, day: Day) -> bool:
    path = day_folder(config, day.date) / "accepted.json"
    return path.exists() and Acceptance.read(path).content == day.summary.content


def _passed_before(config: Config, date: dt.date) -> list[_Passed]:
    passed = []
    for other in stored_days(config):
        if other < date and (verdict := VALIDATE.find(config, other)) and not verdict.result.blocking:
            ingested = INGEST.find(config, other)
            if ingested and ingested.fingerprint == verdict.result.window[other]:
                day = Day(other, ingested.folder, ingested.result)
                passed.append(_Passed(day, ingested.fingerprint, verdict.result))
    return passed


def _since_acceptance(days: list[_Passed]) -> list[_Passed]:
    accepted = [index for index, passed in enumerate(days) if passed.verdict.accepted]
    return days[max(accepted, default=0) :]


def _check_features(
    config: Config, day: Day, usual: list[_Passed], folder: Path
) -> tuple[dict[str, Kind], str | None, dt.date | None, list[Finding]]:
    declared = config.columns.kinds()

    def current(kinds: dict[str, Kind]) -> dict[str, Kind]:
        return {name: declared.get(name, kinds[name]) for name in kinds if name not in config.columns.ignore}

    kept = current(usual[-1].verdict.kinds) if usual else {}
    large = [passed for passed in usual if passed.day.summary.rows >= MIN_DRIFT_ROWS]
    reference = (large or usual)[-1].day if usual else None
    kinds, findings = check_columns(day, reference, kept, config.columns)
    if not kinds:
        raise InputError(f"every feature column of {day.date} is empty. Write the features again.")
    shared = {name: kind for name, kind in kept.items() if reference and name in reference.summary.columns}
    version, more = check_with_tfdv(config, (day, kinds), (reference, shared) if reference and shared else None, folder)
    # TFDV takes a column without values for a dropped one, and one that the reference day lacked for new.
    empty = {finding.subject for finding in findings if finding.code == "empty_column"}
    findings += [finding for finding in more if finding.subject not in empty and finding.code != "new_column"]
    return kinds, version, reference.date if reference else None, findings


def _check_votes(config: Config, day: Day, usual: list[Day]) -> list[Finding]:
    findings = votes.check_counts(day, usual)
    deployed = config.repository.history().deployed
    if deployed and usual:
        try:
            scorer = config.repository.scorer(deployed)
        except DamagedError as error:
            return [*findings, warn("deployed_damaged", None, f"The votes were not compared with a model: {error}")]
        findings += votes.check_against_model(day, usual, scorer, config.data.unvoted)
    return findings


def _check_gold(day: Day, earlier: list[Day]) -> list[Finding]:
    unmatched = Window([day], earlier).unmatched_gold[day.date]
    if not unmatched:
        return []
    message = (
        f"{unmatched} of {day.summary.gold.total} gold labels are unmatched: "
        "their ids are in no day that passed validation. They are not used."
    )
    return [warn("unmatched_gold", None, message)]


def _once_each(findings: list[Finding]) -> list[Finding]:
    """Where two checks see one fault, keep the first one's wording."""
    first: dict[tuple[str, str | None], Finding] = {}
    for finding in findings:
        first.setdefault((finding.code, finding.subject), finding)
    return list(first.values())


def _log_findings(verdict: Verdict) -> None:
    warnings = [finding for finding in verdict.findings if finding not in verdict.blocking]
    for finding in warnings[:LOGGED_FINDINGS]:
        log.warning("%s%s", "Accepted: " if finding.blocks else "", finding.message)
    if len(warnings) > LOGGED_FINDINGS:
        log.warning("There are %d more warnings.", len(warnings) - LOGGED_FINDINGS)
    checker = f"with TFDV {verdict.tfdv}" if verdict.tfdv else "without TFDV"
    log.info("validate: %s, %s", "blocked" if verdict.blocking else "passed", checker)
