"""Registers the candidate, and records the gate's decision under the repository's lock."""

import datetime as dt
import logging

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.labels.thresholds import daily_thresholds
from labelmill.steps.gate.decision import decide
from labelmill.steps.gate.evaluation import decision_key, evaluate
from labelmill.steps.gate.holds import held_back
from labelmill.store.evaluation import EVALUATE, Evaluation
from labelmill.store.fingerprints import digest
from labelmill.store.reported import REPORT
from labelmill.store.slots import stored_days
from labelmill.store.snapshots import save_snapshot, stored_snapshot, take_snapshot
from labelmill.store.trained import EXPORT
from labelmill.store.verdict import passed_verdict
from labelmill.store.window import open_window
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository import HISTORY_FILE
from labelmill_serving.repository.history import Event, History
from labelmill_serving.threshold import Threshold

log = logging.getLogger(__name__)


def promote(config: Config, date: dt.date | str, dry_run: bool = False) -> Event:
    """Promote the day's candidate or keep the deployed model. With `dry_run`, it is always kept."""
    date = parse_date(date)
    repository = config.repository
    while True:
        evaluation = evaluate(config, date, quiet=True).result
        version = repository.add(EXPORT.require(config, date, evaluation.candidate).folder)
        _keep_snapshot(config, date, version)
        if event := record_decision(config, date, evaluation, version, dry_run):
            return event
        log.info("promote: another version was deployed meanwhile; evaluating again")


def record_decision(
    config: Config, date: dt.date, evaluation: Evaluation, version: str, dry_run: bool = False
) -> Event | None:
    """A compare-and-swap: None if the deployed version is no longer the one in `evaluation`."""
    repository = config.repository
    key = decision_key(config, evaluation.candidate)
    thresholds = daily_thresholds(config, version)
    with repository.edit() as history:
        if not dry_run:
            _store_thresholds(config, history, thresholds)
        if standing := history.standing_decision(date, key):
            return standing
        _refuse_lost_history(config, history, version)
        if history.deployed != evaluation.deployed_version:
            return None
        deployed = repository.metadata(history.deployed) if history.deployed else None
        decision = decide(evaluation, config.gate, history, version, repository.metadata(version), deployed)
        theirs = thresholds.get(str(history.deployed))
        if held := held_back(decision, config.gate, version, thresholds.get(version), theirs, dry_run):
            decision = held
            # A hold stands only while its cause does, so it is recorded under a key of its own.
            key = f"{key} against {history.deployed}" if held.code == "no_promote" else digest(key, held.reason)
            if standing := history.standing_decision(date, key):
                return standing
        if decision.promote:
            history.deployments.append(version)
        return history.add(
            Event(
                action="promoted" if decision.promote else "kept",
                reason_code=decision.code,
                reason=decision.reason,
                date=date,
                version=version,
                compared_with=evaluation.deployed_version,
                metric=evaluation.metric,
                auc=evaluation.auc,
                on_votes=decision.on_votes,
                key=key,
            )
        )


def _store_thresholds(config: Config, history: History, thresholds: dict[str, Threshold]) -> None:
    if config.decision.target is None:
        history.thresholds.clear()
    history.thresholds |= thresholds


def _keep_snapshot(config: Config, date: dt.date, version: str) -> None:
    with EVALUATE.lock(config, date):  # two runs of one day may get here together
        if stored_snapshot(config, version) is None:
            verdict = passed_verdict(config, date).result
            days = open_window(config, verdict).days
            snapshot = take_snapshot(config, config.repository.metadata(version), days, verdict.since, verdict.rules)
            save_snapshot(config, version, snapshot)


def _refuse_lost_history(config: Config, history: History, version: str) -> None:
    """With no history, any candidate would be a first model. A decided day's report shows that there was one."""
    repository = config.repository
    if any(event.version for event in history.events) or repository.versions() == [version]:
        return
    if any(REPORT.find(config, day) and EVALUATE.find(config, day) for day in stored_days(config)):
        raise DamagedError(
            f"the history in {repository.path} is lost, so the deployed version is unknown. Restore {HISTORY_FILE}, "
            f"or give the deploy command one of the versions: {', '.join(repository.versions()[-20:])}."
        )
