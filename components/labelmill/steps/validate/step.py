"""Runs the checks on an ingested day, stores the verdict, and takes an operator's `accept`."""

import datetime as dt
import logging
from pathlib import Path

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.errors import NoVotesError
from labelmill.steps.validate import votes
from labelmill.steps.validate.features import check_features
from labelmill.steps.validate.gold import resolve_gold
from labelmill.steps.validate.rules import RuledDays
from labelmill.steps.validate.scope import Scope
from labelmill.steps.validate.sources import check_names, check_sources
from labelmill.store.calendar import StoredDay, calendar, standing_of
from labelmill.store.classes import ClassMap, former_classes_note, keep_first_names
from labelmill.store.day import INGEST, Day
from labelmill.store.exclusions import refuse_excluded
from labelmill.store.fingerprints import fingerprint
from labelmill.store.ledger import adopt_days_gold
from labelmill.store.pruning import retention_days
from labelmill.store.slots import Output, day_folder
from labelmill.store.verdict import GOLD_FILE, INVERTED, VALIDATE, Finding, Verdict, warn
from labelmill_serving import InputError
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository.files import Document

log = logging.getLogger(__name__)
REFERENCE_DAYS = 7
LOGGED_FINDINGS = 8


class Acceptance(Document):
    content: str  # only these files are accepted


def validate(config: Config, date: dt.date | str, quiet: bool = False) -> Output[Verdict]:
    """Check the day. A verdict that blocks is returned like any other. With `quiet`, nothing is logged."""
    date = parse_date(date)
    refuse_excluded(config, date)
    ingested = INGEST.require(config, date)
    adopt_days_gold(config)
    classes = ClassMap.of(config)
    today = StoredDay(Day(date, ingested.folder, ingested.result).under(classes), "passed", ingested.fingerprint)
    ruled = RuledDays(config, date)
    rules = ruled.rules.versions
    earlier = calendar(config, before=date)
    *earlier, today = ruled.apply([*earlier, today], _days_in_reach(Scope.of(config, [*earlier, today], accepted=[])))
    _require_votes(today.day)
    scope = Scope.of(config, [*earlier, today], accepted=[], rules=rules)
    if not scope.has_votes(today):
        raise InputError(
            f"no source of {date} is in use: it has {', '.join(list(today.day.summary.sources)[:20])}. "
            "Check data.sources and data.retired."
        )
    usual = _since_acceptance(scope.passed[-REFERENCE_DAYS:])
    accepted = _is_accepted(config, today.day)
    gold_if_passed = resolve_gold(scope)
    if rules:  # days before the window lend their labelled rows
        earlier = ruled.apply(earlier, set(gold_if_passed.labels.date.tolist()))
        scope = Scope.of(config, [*earlier, today], accepted=[], rules=rules)

    def work(folder: Path) -> Verdict:
        features = check_features(scope, usual, folder)
        findings = _once_each(_check_votes(scope, usual) + features.findings)
        blocking = [finding for finding in features.findings + findings if finding.blocks]
        final = scope
        gold = gold_if_passed
        if blocking:
            judged = today if accepted else today._replace(standing=standing_of(blocking))
            final = Scope.of(config, [*earlier, judged], accepted=findings if accepted else [], rules=rules)
            gold = resolve_gold(final)
        gold.labels.save(folder / GOLD_FILE)
        used = {stored.day.date for stored in final.window} | set(gold.labels.date.tolist())
        muted = {stored.day.date: final.muted(stored) for stored in final.days if stored.day.date in used}
        return Verdict(
            findings=_once_each(blocking + findings),
            accepted=accepted,
            classes=classes,
            kinds=features.kinds,
            declared=features.declared,
            widths=features.widths,
            tfdv=features.tfdv,
            reference=features.reference,
            window={stored.day.date: str(stored.ingest) for stored in final.window},
            left_out=final.left_out,
            muted={day: names for day, names in muted.items() if names},
            since=final.since,
            rules=rules,
            known_sources=final.known_sources,
            retention_days=retention_days(config),
            gold=gold.use,
            gold_key=gold.key,
            notes=ingested.result.notes + gold.notes + ruled.notes + final.notes,
        )

    key = fingerprint(
        [stored.ingest for stored in scope.window],
        scope.left_out,
        [(stored.ingest, stored.verdict and stored.verdict.kinds) for stored in usual],
        [scope.since, config.data.sources, config.data.retired, config.data.intermittent, retention_days(config)],
        [gold_if_passed.key, gold_if_passed.use, gold_if_passed.notes],
        accepted,
        config.validation,
        *([classes] if classes != ClassMap() else []),
        *([rules] if rules else []),
    )
    output = VALIDATE.produce(config, date, key, work, quiet=quiet)
    if not output.result.blocking:
        keep_first_names(config)
    if not quiet:
        _log_findings(output.result, logged=ingested.result.notes)
    return output


def _days_in_reach(scope: Scope) -> set[dt.date]:
    """Those of the window's span, and those that the day is compared with."""
    in_span = [stored for stored in scope.days if stored.day.date >= scope.start and stored.ingest]
    return {stored.day.date for stored in in_span + scope.passed[-REFERENCE_DAYS:]}


def _require_votes(day: Day) -> None:
    if day.summary.voted_rows:
        return
    if lost := day.lost_votes():
        raise InputError(f"{day.date} has no votes left. {former_classes_note(lost, 'stored votes')}")
    raise NoVotesError(f"no rule votes on any row of {day.date}. See what each does with `labelmill rules`.")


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


def _since_acceptance(days: list[StoredDay]) -> list[StoredDay]:
    accepted = [index for index, stored in enumerate(days) if stored.verdict and stored.verdict.accepted]
    return days[max(accepted, default=0) :]


def _check_votes(scope: Scope, usual: list[StoredDay]) -> list[Finding]:
    config = scope.config
    day = scope.counted(scope.days[-1])
    before = [scope.counted(stored) for stored in usual if scope.has_votes(stored)]
    window = [scope.counted(stored) for stored in scope.window[:-1]]
    named = scope.known_sources + [rule.name for rule in config.all_rules() if rule.name]  # some have never counted
    findings = check_sources(day, before, window, config.data) + check_names(named, config.data)
    if before:
        findings += _check_against_deployed(scope, day, before)
    # Two unnamed classes are only ever blocked on their shares and on the deployed model.
    if before and config.data.classes and all(finding.code != INVERTED for finding in findings):
        findings += votes.check_against_each_other(day, before, scope.classes)
    return findings


def _check_against_deployed(scope: Scope, day: Day, before: list[Day]) -> list[Finding]:
    repository = scope.config.repository
    deployed = repository.history().deployed
    if not deployed:
        return []
    try:
        scorer = repository.scorer(deployed)
    except DamagedError as error:
        return [warn("deployed_damaged", None, f"The votes were not compared with a model: {error}")]
    known = list(repository.metadata(deployed).source_weights)
    return votes.check_against_model(day, before, scorer, known, scope.config.data.unvoted, scope.classes)


def _once_each(findings: list[Finding]) -> list[Finding]:
    """Where two checks see one fault, keep the first one's wording."""
    first: dict[tuple[str, str | None], Finding] = {}
    for finding in findings:
        first.setdefault((finding.code, finding.subject), finding)
    return list(first.values())


def _log_findings(verdict: Verdict, logged: list[str]) -> None:
    warnings = [finding for finding in verdict.findings if verdict.accepted or not finding.blocks]
    for finding in warnings[:LOGGED_FINDINGS]:
        log.warning("%s%s", "Accepted: " if finding.blocks else "", finding.message)
    if len(warnings) > LOGGED_FINDINGS:
        log.warning("These are the first %d of %d warnings.", LOGGED_FINDINGS, len(warnings))
    for note in verdict.notes:
        if note not in logged:
            log.warning("%s", note)
    if verdict.gold and verdict.gold.total:
        log.info("gold: %s", verdict.gold.summary)
    checker = f"with TFDV {verdict.tfdv}" if verdict.tfdv else "without TFDV"
    log.info("validate: %s, %s", "blocked" if verdict.blocking else "passed", checker)
