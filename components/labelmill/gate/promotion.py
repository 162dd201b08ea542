"""Registers the candidate, and records the gate's decision under the repository's lock."""

import datetime as dt
import logging

from labelmill.config import Config
from labelmill.days import parse_date
from labelmill.gate.evaluation import Evaluation, decision_key, evaluate
from labelmill.gate.rules import decide
from labelmill.training import EXPORT
from labelmill_serving.history import Event

log = logging.getLogger(__name__)


def promote(config: Config, date: dt.date | str, dry_run: bool = False) -> Event:
    """Promote the day's candidate or keep the deployed model. With `dry_run`, it is always kept."""
    date, repository = parse_date(date), config.repository
    while True:
        evaluation = evaluate(config, date).result
        version = repository.add(EXPORT.require(config, date, evaluation.candidate).folder)
        if event := record_decision(config, date, evaluation, version, dry_run):
            return event
        log.info("promote: another version was deployed meanwhile; evaluating again")


def record_decision(
    config: Config, date: dt.date, evaluation: Evaluation, version: str, dry_run: bool = False
) -> Event | None:
    """A compare-and-swap: None if the deployed version is no longer the one in `evaluation`."""
    repository, key = config.repository, decision_key(config, evaluation.candidate)
    with repository.edit() as history:
        if standing := history.standing_decision(date, key):
            return standing
        if history.deployed != evaluation.deployed_version:
            return None
        deployed = repository.metadata(history.deployed) if history.deployed else None
        passed, code, reason = decide(evaluation, config.gate, history, version, repository.metadata(version), deployed)
        if passed and dry_run:
            passed, code, reason = False, "no_promote", f"{reason} It was not promoted, as asked."
            key = f"{key} against {history.deployed}"
            if standing := history.standing_decision(date, key):
                return standing
        if passed:
            history.deployments.append(version)
        return history.add(
            Event(
                action="promoted" if passed else "kept",
                reason_code=code,
                reason=reason,
                date=date,
                version=version,
                compared_with=evaluation.deployed_version,
                metric=evaluation.metric,
                auc=evaluation.auc,
                key=key,
            )
        )
